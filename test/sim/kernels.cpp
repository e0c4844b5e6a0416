// Kernels and host functions.
#include "entry.h"

namespace sim
{
namespace
{
template <class Argument>
Argument argument(void** parameters, int index)
{
  return *static_cast<Argument*>(parameters[index]);
}

//! The kernels of support/kernels.h and of the library are known by name. All others do nothing.
std::function<void(stream&)> behaviour(const std::string& name, void** parameters, std::int64_t base_ns)
{
  if (name == "test_spin")
  {
    return queueing(nullptr, base_ns + argument<std::int64_t>(parameters, 0));
  }
  if (name == "cuda_events_read_clock")
  {
    return queueing(
      [to = argument<std::uint32_t*>(parameters, 0), kilohertz = 1000 * sm_clock_mhz()] {
        __atomic_store_n(to, kilohertz, __ATOMIC_RELEASE);
        return CUDA_SUCCESS;
      },
      base_ns + argument<std::int64_t>(parameters, 1));
  }
  return queueing([status = name == "test_trap" ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS] { return status; }, base_ns);
}

void reject_launch(stream& s)
{
  for (const auto& [handle, listener] : state().log_listeners)
  {
    listener("One or more of block dimensions exceeds the maximum");
    listener("Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel");
  }
  if (s.capturing)
  {
    invalidate(*s.capturing, CUDA_ERROR_INVALID_VALUE);
  }
  require(false);
}

void launch_kernel(CUfunction handle, unsigned threads, CUstream on, void** parameters)
{
  const auto kernel = find<function>(handle);
  const auto s      = stream_for_work(on);
  require(kernel->owner == root_of(s->owner), CUDA_ERROR_INVALID_HANDLE);
  if (threads > 1024)
  {
    reject_launch(*s);
  }
  submit(
    *s, CU_GRAPH_NODE_TYPE_KERNEL, behaviour(kernel->name, parameters, kernel_ns + (s->capturing ? 0 : launch_ns)));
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

int sm_clock_mhz()
{
  return now_ns() < state().slow_clock_until ? state().slow_clock_mhz : state().gpu.sm_clock_mhz;
}

void serve_kernels()
{
  using log_callback = void (*)(void*, int, char*, std::size_t);
  serve("cuLogsRegisterCallback", [](log_callback callback, void* data, void** handle) {
    state().log_listeners[data] = [=](std::string line) { callback(data, 0, line.data(), line.size()); };
    *handle                     = data;
  });
  serve("cuLogsUnregisterCallback", [](void* handle) { require(state().log_listeners.erase(handle) == 1); });
  serve("cuModuleLoadData", [](CUmodule* out, const void* image) { load_module(out, image); });
  serve("cuModuleUnload", [](CUmodule handle) {
    const auto loaded = find<module>(handle);
    drain(*loaded->owner); // As the real call does.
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
        [](CUfunction f, size, size, size, size threads, size, size, size, CUstream on, void** parameters, void**) {
          launch_kernel(f, threads, on, parameters);
        });
  serve(
    "cuGraphAddKernelNode",
    [](CUgraphNode* out, CUgraph g, const CUgraphNode* after, std::size_t count, const CUDA_KERNEL_NODE_PARAMS* what) {
      require(what->func != nullptr && what->kernelParams == nullptr); // Only kernels that do nothing.
      add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_KERNEL, queueing(nullptr, kernel_ns));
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
