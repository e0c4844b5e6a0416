// One kernel, which Python can launch, or have C++ measure.
#include <cuda_events/measure.h>

namespace
{
constexpr int most = 1 << 26;
__device__ float values[most];

__global__ void scale()
{
  float& value = values[(blockIdx.x * blockDim.x) + threadIdx.x];
  value        = (0.5F * value) + 1;
}
} // namespace

extern "C" void launch(int count, cudaStream_t stream)
{
  scale<<<std::min(count, most) / 256, 256, 0, stream>>>();
}

extern "C" long long median_ns(int count, bool cold_cache)
{
  cuda_events::measure_options options;
  options.cold_cache = cold_cache;
  const auto body    = [=](cudaStream_t stream) { launch(count, stream); };
  return cuda_events::measure(cudaStreamLegacy, body, options).median().count();
}
