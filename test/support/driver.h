// The driver, reached without the library under test. Functions have their signatures of CUDA 12.0.
#pragma once

#include <cuda.h>

#include <string_view>

//! Calls a driver function and gives its status: CU_TRY(cuEventQuery, event).
#define CU_TRY(name, ...) ::test::driver_function<decltype(name), ::test::kept_signature(#name)>(#name)(__VA_ARGS__)
//! The same, but throws std::runtime_error unless it succeeds.
#define CU_CALL(name, ...)                                                                                         \
  ::test::check_status(::test::driver_function<decltype(name), ::test::kept_signature(#name)>(#name)(__VA_ARGS__), \
                       #name)

namespace test
{
//! Starts the driver. False if there is none, or no device.
bool has_driver();
bool on_simulated_driver();
int device_count();

//! Null if the driver lacks it.
void* optional_driver_symbol(const char* name, int version) noexcept;
//! Aborts if the driver lacks it.
void* driver_symbol(const char* name) noexcept;
void check_status(CUresult status, const char* call);

//! False for the functions whose signature in a later cuda.h is not that of CUDA 12.0.
constexpr bool kept_signature(std::string_view name)
{
  return name != "cuCtxCreate" && name != "cuGraphGetEdges" && name != "cuGraphNodeGetDependencies"
      && name != "cuStreamGetCaptureInfo";
}

template <class Signature, bool Kept = true>
Signature* driver_function(const char* name) noexcept
{
  static_assert(Kept, "spell out the signature of CUDA 12.0: driver_function<CUresult(...)>(name)");
  return reinterpret_cast<Signature*>(driver_symbol(name));
}

//! The device's primary context, which is started if need be, and stays so.
CUcontext primary_context(int device = 0);
bool primary_context_is_active(int device);
//! What cudaDeviceReset does. Only for child processes.
void reset_device(int device = 0);

//! A new context on device 0, which does not become current.
CUcontext make_context();
//! One more context on device 0, made at the first call and kept. It stands in for a second GPU.
CUcontext other_context();

CUcontext current_context();
CUcontext context_of(CUstream stream);
CUstreamCaptureMode capture_mode();

//! Pushes a context for a scope.
class context_scope
{
public:
  explicit context_scope(CUcontext context = primary_context());
  context_scope(const context_scope&)            = delete;
  context_scope& operator=(const context_scope&) = delete;
  ~context_scope();
};

//! Keeps this thread's calls from invalidating anyone's capture, for a scope.
class relaxed_scope
{
public:
  relaxed_scope();
  relaxed_scope(const relaxed_scope&)            = delete;
  relaxed_scope& operator=(const relaxed_scope&) = delete;
  ~relaxed_scope();

private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};
} // namespace test
