// PyTorch operators that use the library on PyTorch's own streams and events.
// use_extension.py builds and calls them.

#include <cuda_events/measure.h>
#include <cuda_events/pool.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

namespace
{
namespace events = cuda_events;

events::event_pool pool;
events::stopwatch watch;

// [measure]
double matmul_seconds(const at::Tensor& left, const at::Tensor& right)
{
  TORCH_CHECK(left.is_cuda(), "matmul_seconds needs CUDA tensors");
  const c10::cuda::CUDAGuard on_device{left.device()};
  const events::measurement time =
    events::measure(c10::cuda::getCurrentCUDAStream().stream(), [&](cudaStream_t) {
      left.matmul(right); // PyTorch launches on its current stream.
    });
  return static_cast<double>(time.median().count()) * 1e-9;
}
// [/measure]

// [wait]
// `handle` is the cuda_event of a torch.cuda.Event, which is 0 until its first record.
void wait_for(std::int64_t handle)
{
  if (handle != 0)
  {
    events::wait(c10::cuda::getCurrentCUDAStream().stream(),
                 reinterpret_cast<cudaEvent_t>(handle));
  }
}
// [/wait]

// [fork]
void double_both(const at::Tensor& first, const at::Tensor& second)
{
  TORCH_CHECK(first.is_cuda() && first.device() == second.device(),
              "double_both needs tensors of one GPU");
  const c10::cuda::CUDAGuard on_device{first.device()};
  const c10::cuda::CUDAStream main = c10::cuda::getCurrentCUDAStream();
  const c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();

  const auto region = watch.time("double_both", main.stream());
  pool.fork(main.stream(), side.stream());
  first.mul_(2);
  {
    const c10::cuda::CUDAStreamGuard on_side{side};
    second.mul_(2);
  }
  pool.join(main.stream(), side.stream());
}
// [/fork]

// How many regions have been timed, and how many were only counted, in a capture.
std::tuple<std::int64_t, std::int64_t> regions()
{
  watch.sync();
  const events::stopwatch_report report        = watch.report();
  const events::region_statistics* const timed = report.find("double_both");
  return {timed != nullptr ? timed->count() : 0, report.captured};
}
} // namespace

TORCH_LIBRARY(cuda_events_example, library)
{
  library.def("matmul_seconds", matmul_seconds);
  library.def("wait_for", wait_for);
  library.def("double_both(Tensor(a!) first, Tensor(b!) second) -> ()", double_both);
  library.def("regions", regions);
}
