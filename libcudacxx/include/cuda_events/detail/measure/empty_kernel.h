// A kernel that does nothing, alone and in a graph. It is PTX, so that a translation unit built without nvcc can launch
// it.

#pragma once

#include <cuda_events/detail/driver/stream_calls.h>

CUDA_EVENTS_BEGIN_DETAIL

// The context is current, and the capture mode relaxed, for as long as it lives.
class empty_kernel
{
public:
  static constexpr int batch_size = 100;

  empty_kernel()                               = default;
  empty_kernel(const empty_kernel&)            = delete;
  empty_kernel& operator=(const empty_kernel&) = delete;

  ~empty_kernel()
  {
    if (batch_ != nullptr)
    {
      driver::graph_exec_destroy(batch_);
    }
    if (module_ != nullptr)
    {
      driver::module_unload(module_);
    }
  }

  // False if the driver cannot, as when it has no JIT compiler.
  [[nodiscard]] bool load() noexcept
  {
    constexpr const char* ptx = ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }\n";
    return succeeded(driver::module_load(&module_, ptx))
        && succeeded(driver::module_function(&function_, module_, "empty")) && build_batch();
  }

  [[nodiscard]] result launch(cudaStream_t stream) const noexcept
  {
    return driver::launch_kernel(function_, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
  }

  [[nodiscard]] result launch_batch(cudaStream_t stream) const noexcept
  {
    return driver::graph_launch(batch_, stream);
  }

private:
  static bool succeeded(result outcome) noexcept
  {
    return outcome.status == cudaSuccess;
  }

  // Node by node: while a stream captures, a device-wide synchronisation on any other thread would fail.
  bool build_batch() noexcept
  {
    cudaGraph_t graph = nullptr;
    if (!succeeded(driver::graph_create(&graph, 0)))
    {
      return false;
    }
    kernel_node_parameters parameters;
    parameters.function  = function_;
    cudaGraphNode_t last = nullptr;
    bool built           = true;
    for (int index = 0; built && index < batch_size; ++index)
    {
      cudaGraphNode_t before = last;
      built                  = succeeded(
        driver::graph_add_kernel(&last, graph, index == 0 ? nullptr : &before, index == 0 ? 0 : 1, &parameters));
    }
    built = built && succeeded(driver::graph_instantiate(&batch_, graph, 0));
    driver::graph_destroy(graph);
    return built;
  }

  ::CUmod_st* module_    = nullptr;
  ::CUfunc_st* function_ = nullptr;
  cudaGraphExec_t batch_ = nullptr;
};

CUDA_EVENTS_END_DETAIL
