// The library's own kernels. They are PTX, so that a translation unit built without nvcc can launch them.

#pragma once

#include <cuda_events/detail/driver/stream_calls.h>
#include <cuda_events/detail/driver/stream_capture.h>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr const char* measuring = "measure";

// `read_clock` counts cycles between two steps of the global timer, so the timer's coarseness does not matter.
// `read_memory` reads 16 bytes in each thread. Its store never happens to zeroed memory, but keeps the load alive.
inline constexpr const char* helper_ptx = R"(
.version 6.0
.target sm_50
.address_size 64

.visible .entry cuda_events_empty() { ret; }

.visible .entry cuda_events_read_clock(.param .u64 kilohertz, .param .u64 nanoseconds)
{
  .reg .u64 %first, %begin, %until, %now, %before, %cycles, %to;
  .reg .pred %again;
  ld.param.u64 %until, [nanoseconds];
  ld.param.u64 %to, [kilohertz];
  mov.u64 %first, %globaltimer;
align:
  mov.u64 %begin, %globaltimer;
  setp.eq.u64 %again, %begin, %first;
  @%again bra align;
  mov.u64 %before, %clock64;
  add.u64 %until, %until, %begin;
count:
  mov.u64 %now, %globaltimer;
  setp.lt.u64 %again, %now, %until;
  @%again bra count;
  mov.u64 %cycles, %clock64;
  sub.u64 %cycles, %cycles, %before;
  sub.u64 %now, %now, %begin;
  mul.lo.u64 %cycles, %cycles, 1000000;
  div.u64 %cycles, %cycles, %now;
  st.global.u32 [%to], %cycles;
  ret;
}

.visible .entry cuda_events_read_memory(.param .u64 buffer)
{
  .reg .u64 %at;
  .reg .u32 %block, %size, %thread, %a, %b, %c, %d;
  .reg .pred %found;
  ld.param.u64 %at, [buffer];
  mov.u32 %block, %ctaid.x;
  mov.u32 %size, %ntid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %thread, %block, %size, %thread;
  mad.wide.u32 %at, %thread, 16, %at;
  ld.global.cg.v4.u32 {%a, %b, %c, %d}, [%at];
  or.b32 %a, %a, %b;
  or.b32 %c, %c, %d;
  or.b32 %a, %a, %c;
  setp.ne.u32 %found, %a, 0;
  @%found st.global.u32 [%at], 0;
  ret;
}
)";

// The handles in one context. The module is never unloaded, since that would wait for every kernel in the context.
class helper_kernels
{
public:
  static constexpr unsigned threads_per_block       = 256;
  static constexpr std::size_t bytes_read_per_block = std::size_t{16} * threads_per_block;

  helper_kernels() = default;

  // Stays empty if the driver cannot load them, as when it has no JIT compiler.
  CUDA_EVENTS_ABI explicit helper_kernels(context owner)
      : owner_(owner)
  {
    const context_scope scope{owner, measuring};
    const relaxed_capture_scope relaxed{measuring};
    ::CUmod_st* code = nullptr;
    if (driver::module_load(&code, helper_ptx).status != cudaSuccess)
    {
      return;
    }
    const auto find = [&](::CUfunc_st*& function, const char* name) {
      return driver::module_function(&function, code, name).status == cudaSuccess;
    };
    loaded_ = find(empty_, "cuda_events_empty") && find(read_clock_, "cuda_events_read_clock")
           && find(read_memory_, "cuda_events_read_memory");
    if (!loaded_)
    {
      driver::module_unload(code);
    }
  }

  [[nodiscard]] explicit operator bool() const noexcept
  {
    return loaded_;
  }

  CUDA_EVENTS_ABI void launch_empty(cudaStream_t stream) const
  {
    launch(empty_, 1, 1, stream, nullptr);
  }

  CUDA_EVENTS_ABI void read_clock(cudaStream_t stream, device_address kilohertz, std::uint64_t window_ns) const
  {
    void* arguments[] = {&kilohertz, &window_ns};
    launch(read_clock_, 1, 1, stream, arguments);
  }

  // `size` is a multiple of bytes_read_per_block.
  CUDA_EVENTS_ABI void read_memory(cudaStream_t stream, device_address buffer, std::size_t size) const
  {
    void* arguments[] = {&buffer};
    launch(read_memory_, static_cast<unsigned>(size / bytes_read_per_block), threads_per_block, stream, arguments);
  }

  // A graph of that many empty kernels in a row; null if the driver cannot make one. It is built node by node: while a
  // stream captures, a device-wide synchronisation on any other thread would fail.
  [[nodiscard]] CUDA_EVENTS_ABI owned_graph_exec empty_batch(int count) const
  {
    const context_scope scope{owner_, measuring};
    const relaxed_capture_scope relaxed{measuring};
    cudaGraph_t handle = nullptr;
    bool built         = driver::graph_create(&handle, 0).status == cudaSuccess;
    const owned_graph graph{built ? handle : nullptr};
    kernel_node_parameters parameters;
    parameters.function  = empty_;
    cudaGraphNode_t last = nullptr;
    for (int index = 0; built && index < count; ++index)
    {
      cudaGraphNode_t before = last;
      const bool first       = index == 0;
      built = driver::graph_add_kernel(&last, handle, first ? nullptr : &before, first ? 0 : 1, &parameters).status
           == cudaSuccess;
    }
    cudaGraphExec_t instance = nullptr;
    built                    = built && driver::graph_instantiate(&instance, handle, 0).status == cudaSuccess;
    return owned_graph_exec{built ? instance : nullptr};
  }

private:
  CUDA_EVENTS_ABI void
  launch(::CUfunc_st* function, unsigned blocks, unsigned threads, cudaStream_t stream, void** arguments) const
  {
    const context_scope scope{owner_, measuring};
    cudaStream_t handle = explicit_stream(stream, measuring);
    check_status(driver::launch_kernel(function, blocks, 1, 1, threads, 1, 1, 0, handle, arguments, nullptr),
                 measuring);
  }

  context owner_            = nullptr;
  ::CUfunc_st* empty_       = nullptr;
  ::CUfunc_st* read_clock_  = nullptr;
  ::CUfunc_st* read_memory_ = nullptr;
  bool loaded_              = false;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

inline void launch_graph(const owned_graph_exec& graph, cudaStream_t stream)
{
  on_stream(stream, measuring, [&](cudaStream_t handle) { return driver::graph_launch(graph.get(), handle); });
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
