// The runtime functions through which `measure` finds failed launches. The module links no runtime, so these forward to
// the one that a framework has loaded globally, as PyTorch does, whether before or after our import.
#include <cuda_events/detail/driver/causes.h>

#include <dlfcn.h>

namespace
{
template <class Function>
Function* loaded(const char* name) noexcept
{
  return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

template <class... Arguments>
cudaError_t call_if_loaded(const char* name, Arguments... arguments) noexcept
{
  auto* const function = loaded<cudaError_t(Arguments...)>(name);
  return function != nullptr ? function(arguments...) : cudaSuccess;
}
} // namespace

// The build hides these symbols, so dlsym never finds them.
cudaError_t cudaPeekAtLastError()
{
  return call_if_loaded("cudaPeekAtLastError");
}

cudaError_t cudaGetLastError()
{
  return call_if_loaded("cudaGetLastError");
}

cudaError_t cudaGetDeviceCount(int* count)
{
  return call_if_loaded("cudaGetDeviceCount", count);
}

const char* cudaGetErrorName(cudaError_t error)
{
  auto* const function = loaded<const char*(cudaError_t)>("cudaGetErrorName");
  return function != nullptr ? function(error) : cuda_events::detail::explain({error, nullptr}).name;
}
