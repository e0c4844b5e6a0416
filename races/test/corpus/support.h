// What the racy and the correct programs share. A process runs one case and exits, so nothing here is ever released.

#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda.h>
#include <cuda_runtime.h>

//! A function of the driver. It is looked up at run time, so that --list works where there is no driver.
#define DRIVER(name) reinterpret_cast<decltype(&(name))>(::corpus::driver_function(#name))

namespace corpus
{
//! The ints in an ordinary buffer.
constexpr int count         = 1024;
constexpr std::size_t bytes = count * sizeof(int);

//! The ints in a buffer of many pages. An upload's whole pages are protected, so cases touch the middle.
constexpr int large_count         = 16 * count;
constexpr std::size_t large_bytes = large_count * sizeof(int);
constexpr int middle              = large_count / 2;

[[noreturn]] void fail(int status, const char* file, int line);

//! Exits with status 77, which the runner counts as skipped.
[[noreturn]] void skip(const char* reason);

//! Prints the line from which the runner learns that a case reached its end. Returns the exit status.
[[nodiscard]] int print_result(const char* name, bool is_right);

//! Exits with status 1 unless the status is zero, which means success in every CUDA library.
template <class Status>
void check(Status status, const char* file = __builtin_FILE(), int line = __builtin_LINE())
{
  if (status != Status{})
  {
    fail(static_cast<int>(status), file, line);
  }
}

[[nodiscard]] void* driver_function(const char* name);

//! The major compute capability of the GPU.
[[nodiscard]] int gpu_generation();

[[nodiscard]] CUcontext current_context();

//! Creates a second context on the GPU, which stands in for a second GPU, and makes it current.
[[nodiscard]] CUcontext new_context();
[[nodiscard]] bool has_other_contexts();

[[nodiscard]] cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking);
[[nodiscard]] cudaEvent_t new_event(unsigned flags = cudaEventDisableTiming);

//! Device memory that holds the value. Synchronises the device.
[[nodiscard]] int* device_ints(int value, int size = count);

//! Pinned memory that holds the value, and that every context can address.
[[nodiscard]] int* pinned_ints(int value, int size = count);

//! A large buffer of ones in pages of the program's own, pinned by cudaHostRegister.
[[nodiscard]] int* registered_ones();

//! Skips the case unless the host may touch managed memory while a kernel runs.
void require_concurrent_managed_access();

//! Managed memory that holds the value. It calls require_concurrent_managed_access.
[[nodiscard]] int* managed_ints(int value, int size = count);

//! Keeps what is freed on the heap mapped, so that a racy variant cannot fault.
void keep_heap_memory();

//! The pointer as the driver takes it.
[[nodiscard]] CUdeviceptr address_of(const volatile void* pointer);

//! Records a new event on one stream, and makes the other wait for it.
void wait_for(cudaStream_t waiting, cudaStream_t awaited);

//! Makes the host wait for the stream in a mended twin, and does nothing in a racy variant.
void synchronize_if(bool mended, cudaStream_t stream);

//! Synchronises the device, and tells whether every int of a device buffer has the value.
[[nodiscard]] bool device_holds(const int* data, int value, int size = count);

//! Whether every int of a host buffer has the value. It calls no CUDA function.
[[nodiscard]] bool host_holds(const int* data, int value, int size = count);

void begin_capture(cudaStream_t stream);
[[nodiscard]] cudaGraph_t end_capture(cudaStream_t stream);
[[nodiscard]] cudaGraphExec_t instantiate(cudaGraph_t graph);

//! Two non-blocking streams and two device buffers of zeros, with no work in flight.
struct fixture
{
  cudaStream_t first  = new_stream();
  cudaStream_t second = new_stream();
  int* data           = device_ints(0);
  int* result         = device_ints(0);
};

//! A word of pinned memory that streams wait on until the host opens it.
class gate
{
public:
  void hold(cudaStream_t stream) const;
  void open() const;

private:
  volatile int* word_ = pinned_ints(0);
};
} // namespace corpus
