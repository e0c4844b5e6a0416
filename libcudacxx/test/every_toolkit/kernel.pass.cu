// nvcc accepts the whole API beside a kernel, with strict warnings and users' macros, and a stream_ref passes into
// device code.
//
// RUN: %{nvcc} %{strict_nvcc} -include %{user_macros} %{all_headers} -c %s -o %t.o

#include "../support/everyday.h"
#include "../support/user_macros.h"
#include "../support/whole_api.h"

__global__ void store_handle(cuda::stream_ref stream, cudaStream_t* handle)
{
  *handle = stream.get();
}

cuda::std::chrono::nanoseconds time_kernel(cuda::stream_ref stream, cudaStream_t* handle)
{
  return time_of(stream, [=] { store_handle<<<1, 1, 0, stream.get()>>>(stream, handle); });
}
