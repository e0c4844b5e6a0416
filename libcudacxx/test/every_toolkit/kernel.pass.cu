// nvcc accepts the whole API beside a kernel, with strict warnings and users' macros, and a stream_ref passes into
// device code, where get_stream works too.
//
// RUN: %{nvcc} %{strict_nvcc} -include %{user_macros} %{all_headers} -c %s -o %t.o

#include "../support/everyday.h"
#include "../support/user_macros.h"
#include "../support/whole_api.h"

struct on_device
{
  cuda::stream_ref view;
  [[nodiscard]] __device__ cuda::stream_ref query(cuda::get_stream_t tag) const noexcept
  {
    return view.query(tag);
  }
};

struct on_host
{
  [[nodiscard]] cudaStream_t stream() const;
};

__global__ void store_handle(cuda::stream_ref stream, cudaStream_t* handle)
{
  *handle = cuda::get_stream(on_device{cuda::get_stream(stream)}).get();
}

cuda::stream_ref stream_of(const on_host& holder)
{
  return cuda::get_stream(holder);
}

cuda::std::chrono::nanoseconds time_kernel(cuda::stream_ref stream, cudaStream_t* handle)
{
  return time_of(stream, [=] { store_handle<<<1, 1, 0, stream.get()>>>(stream, handle); });
}
