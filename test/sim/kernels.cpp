// Kernels and host functions.
#include "entry.h"

#include <chrono>
#include <thread>

namespace sim
{
namespace
{
//! The kernels of support/kernels.h are known by name. All others do nothing.
std::function<CUresult()> behaviour(const std::string& name, void** parameters)
{
  if (name == "test_spin")
  {
    return [time = std::chrono::nanoseconds{*static_cast<std::int64_t*>(parameters[0])}] {
      std::this_thread::sleep_for(time);
      return CUDA_SUCCESS;
    };
  }
  return [status = name == "test_trap" ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS] { return status; };
}

void launch_kernel(CUfunction handle, CUstream on, void** parameters)
{
  const auto kernel = find<function>(handle);
  const auto s      = stream_for_work(on);
  require(kernel->owner == s->owner, CUDA_ERROR_INVALID_HANDLE);
  // A real stream holds about this many launches, and then blocks the host.
  constexpr std::size_t queue_limit = 1020;
  block_until([&] { return s->capturing || s->queue.size() < queue_limit; });
  submit(*s, CU_GRAPH_NODE_TYPE_KERNEL, queueing(behaviour(kernel->name, parameters)));
  if (!s->capturing && setting("CUDA_LAUNCH_BLOCKING", 0) != 0)
  {
    finish(s->last, *s->owner);
  }
}

std::function<void(stream&)> calling(CUhostFn callback, void* data)
{
  require(callback != nullptr);
  return queueing([=] {
    callback(data);
    return CUDA_SUCCESS;
  });
}

void load_module(CUmodule* out, const void* image)
{
  potentially_unsafe();
  const auto loaded = make_in_current_context<module>();
  loaded->image     = static_cast<const char*>(image);
  give(out, *loaded);
}
} // namespace

void serve_kernels()
{
  serve("cuModuleLoadData", [](CUmodule* out, const void* image) { load_module(out, image); });
  serve("cuModuleUnload", [](CUmodule handle) {
    const auto loaded = find<module>(handle);
    for (const auto& kernel : loaded->functions)
    {
      destroy(*kernel);
    }
    destroy(*loaded);
  });
  serve("cuModuleGetFunction", [](CUfunction* out, CUmodule handle, const char* name) {
    const auto loaded = find<module>(handle);
    require(loaded->image.find(name) != std::string::npos, CUDA_ERROR_NOT_FOUND);
    const auto kernel = make<function>();
    kernel->owner     = loaded->owner;
    kernel->name      = name;
    loaded->functions.push_back(kernel);
    give(out, *kernel);
  });
  using size = unsigned;
  serve("cuLaunchKernel",
        [](CUfunction f, size, size, size, size, size, size, size, CUstream on, void** parameters, void**) {
          launch_kernel(f, on, parameters);
        });
  serve(
    "cuGraphAddKernelNode",
    [](CUgraphNode* out, CUgraph g, const CUgraphNode* after, std::size_t count, const CUDA_KERNEL_NODE_PARAMS* what) {
      require(what->func != nullptr && what->kernelParams == nullptr); // Only kernels that do nothing.
      add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_KERNEL, nullptr);
    });
  serve("cuLaunchHostFunc", [](CUstream on, CUhostFn callback, void* data) {
    submit(*stream_for_work(on), CU_GRAPH_NODE_TYPE_HOST, calling(callback, data));
  });
  serve(
    "cuGraphAddHostNode",
    [](CUgraphNode* out, CUgraph g, const CUgraphNode* after, std::size_t count, const CUDA_HOST_NODE_PARAMS* what) {
      add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_HOST, calling(what->fn, what->userData));
    });
}
} // namespace sim
