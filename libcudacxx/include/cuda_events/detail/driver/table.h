// Every driver function that the library calls, with its signature as of CUDA 12.0 unless a version follows.
//
// cuda.h stays out, for compile time: the runtime's handles, flags and enums that appear here have the driver's values.

#pragma once

#include <cuda_events/detail/driver/loader.h>

#include <cstddef>

struct CUctx_st;
struct CUfunc_st;
struct CUgreenCtx_st;
struct CUmod_st;

CUDA_EVENTS_BEGIN_DETAIL

using context        = ::CUctx_st*;
using device_address = unsigned long long;
using unique_id      = unsigned long long;

// CUDA_KERNEL_NODE_PARAMS, set for one thread and no arguments.
struct kernel_node_parameters
{
  ::CUfunc_st* function = nullptr;
  unsigned grid[3]      = {1, 1, 1};
  unsigned block[3]     = {1, 1, 1};
  unsigned shared_bytes = 0;
  void** arguments      = nullptr;
  void** extra          = nullptr;
  void* kernel          = nullptr;
  context owner         = nullptr;
};

namespace driver
{
// clang-format off
inline driver_call<int, const char**>                       error_name{"cuGetErrorName"};
inline driver_call<int, const char**>                       error_string{"cuGetErrorString"};
inline driver_call<void (*)(void*, int, char*, std::size_t), void*, void**>
                                                            log_subscribe{"cuLogsRegisterCallback", 12090};
inline driver_call<void*>                                   log_unsubscribe{"cuLogsUnregisterCallback", 12090};

inline driver_call<int*>                                    driver_version{"cuDriverGetVersion"};
inline driver_call<int*>                                    device_count{"cuDeviceGetCount"};
inline driver_call<int*, int>                               device_get{"cuDeviceGet"};
inline driver_call<int*, cudaDeviceAttr, int>               device_attribute{"cuDeviceGetAttribute"};
inline driver_call<char*, int, int>                         device_name{"cuDeviceGetName"};
inline driver_call<int*, int, int>                          device_reaches_peer{"cuDeviceCanAccessPeer"};
inline driver_call<context*, int>                           primary_retain{"cuDevicePrimaryCtxRetain"};
inline driver_call<int>                                     primary_release{"cuDevicePrimaryCtxRelease"};
inline driver_call<int, unsigned*, int*>                    primary_state{"cuDevicePrimaryCtxGetState"};

inline driver_call<context*>                                context_current{"cuCtxGetCurrent"};
inline driver_call<context>                                 context_push{"cuCtxPushCurrent"};
inline driver_call<context*>                                context_pop{"cuCtxPopCurrent"};
inline driver_call<context, unique_id*>                     context_id{"cuCtxGetId"};
inline driver_call<int*>                                    context_device{"cuCtxGetDevice"};
inline driver_call<context, cudaEvent_t>                    context_record_event{"cuCtxRecordEvent", 12050};
inline driver_call<context, cudaEvent_t>                    context_wait_event{"cuCtxWaitEvent", 12050};

inline driver_call<cudaEvent_t*, unsigned>                  event_create{"cuEventCreate"};
inline driver_call<cudaEvent_t>                             event_destroy{"cuEventDestroy"};
inline driver_call<cudaEvent_t, cudaStream_t>               event_record{"cuEventRecord"};
inline driver_call<cudaEvent_t, cudaStream_t, unsigned>     event_record_with_flags{"cuEventRecordWithFlags"};
inline driver_call<cudaEvent_t>                             event_query{"cuEventQuery"};
inline driver_call<cudaEvent_t>                             event_sync{"cuEventSynchronize"};
inline driver_call<float*, cudaEvent_t, cudaEvent_t>        event_elapsed{"cuEventElapsedTime"};
inline driver_call<cudaIpcEventHandle_t*, cudaEvent_t>      event_export{"cuIpcGetEventHandle"};
inline driver_call<cudaEvent_t*, cudaIpcEventHandle_t>      event_import{"cuIpcOpenEventHandle"};

inline driver_call<cudaStream_t*, unsigned, int>            stream_create{"cuStreamCreateWithPriority"};
inline driver_call<cudaStream_t>                            stream_destroy{"cuStreamDestroy"};
inline driver_call<cudaStream_t>                            stream_query{"cuStreamQuery"};
inline driver_call<cudaStream_t>                            stream_sync{"cuStreamSynchronize"};
inline driver_call<cudaStream_t, cudaEvent_t, unsigned>     stream_wait_event{"cuStreamWaitEvent"};
inline driver_call<cudaStream_t, context*>                  stream_context{"cuStreamGetCtx"};
inline driver_call<cudaStream_t, context*, ::CUgreenCtx_st**> stream_green_context{"cuStreamGetCtx", 12050};
inline driver_call<cudaStream_t, unique_id*>                stream_id{"cuStreamGetId"};
inline driver_call<cudaStream_t, unsigned*>                 stream_flags{"cuStreamGetFlags"};
inline driver_call<cudaStream_t, int*>                      stream_priority{"cuStreamGetPriority"};
inline driver_call<cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*> stream_set_attribute{"cuStreamSetAttribute"};
inline driver_call<cudaStream_t, cudaStream_t>              stream_copy_attributes{"cuStreamCopyAttributes"};
inline driver_call<cudaStream_t, device_address, unsigned, unsigned> stream_write_value{"cuStreamWriteValue32"};
inline driver_call<cudaStream_t, device_address, unsigned, unsigned> stream_wait_value{"cuStreamWaitValue32"};

inline driver_call<cudaStream_t, cudaStreamCaptureStatus*>  capture_status{"cuStreamIsCapturing"};
inline driver_call<cudaStreamCaptureMode*>                  capture_exchange_mode{"cuThreadExchangeStreamCaptureMode"};
inline driver_call<cudaStream_t, cudaStreamCaptureMode>     capture_begin{"cuStreamBeginCapture"};
inline driver_call<cudaStream_t, cudaGraph_t*>              capture_end{"cuStreamEndCapture"};

inline driver_call<cudaGraph_t*, unsigned>                  graph_create{"cuGraphCreate"};
inline driver_call<cudaGraph_t>                             graph_destroy{"cuGraphDestroy"};
inline driver_call<cudaGraphExec_t*, cudaGraph_t, unsigned long long> graph_instantiate{"cuGraphInstantiateWithFlags"};
inline driver_call<cudaGraphExec_t, cudaStream_t>           graph_launch{"cuGraphLaunch"};
inline driver_call<cudaGraphExec_t>                         graph_exec_destroy{"cuGraphExecDestroy"};
inline driver_call<cudaGraph_t, cudaGraphNode_t*, std::size_t*> graph_nodes{"cuGraphGetNodes"};
inline driver_call<cudaGraph_t, cudaGraphNode_t*, cudaGraphNode_t*, std::size_t*> graph_edges{"cuGraphGetEdges"};
inline driver_call<cudaGraph_t, cudaGraphNode_t*, cudaGraphNode_t*, void*, std::size_t*>
                                                            graph_edges_with_data{"cuGraphGetEdges", 12030};
inline driver_call<cudaGraphNode_t, int*>                   graph_node_type{"cuGraphNodeGetType"};

template <class... Subject>
using add_node_call = driver_call<cudaGraphNode_t*, cudaGraph_t, const cudaGraphNode_t*, std::size_t, Subject...>;
inline add_node_call<>                                      graph_add_empty{"cuGraphAddEmptyNode"};
inline add_node_call<const kernel_node_parameters*>         graph_add_kernel{"cuGraphAddKernelNode"};
inline add_node_call<cudaGraph_t>                           graph_add_child{"cuGraphAddChildGraphNode"};
inline add_node_call<cudaEvent_t>                           graph_add_record{"cuGraphAddEventRecordNode"};
inline add_node_call<cudaEvent_t>                           graph_add_wait{"cuGraphAddEventWaitNode"};

inline driver_call<void*, std::size_t, unsigned>            host_register{"cuMemHostRegister"};
inline driver_call<void*>                                   host_unregister{"cuMemHostUnregister"};
inline driver_call<device_address*, void*, unsigned>        host_device_address{"cuMemHostGetDevicePointer"};
inline driver_call<device_address*, std::size_t>            memory_allocate{"cuMemAlloc"};
inline driver_call<device_address>                          memory_free{"cuMemFree"};
inline driver_call<device_address*, std::size_t, cudaStream_t> memory_allocate_async{"cuMemAllocAsync"};
inline driver_call<device_address, cudaStream_t>            memory_free_async{"cuMemFreeAsync"};
inline driver_call<device_address, unsigned char, std::size_t, cudaStream_t> memory_set{"cuMemsetD8Async"};

inline driver_call<::CUmod_st**, const void*>               module_load{"cuModuleLoadData"};
inline driver_call<::CUmod_st*>                             module_unload{"cuModuleUnload"};
inline driver_call<::CUfunc_st**, ::CUmod_st*, const char*> module_function{"cuModuleGetFunction"};
inline driver_call<::CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, cudaStream_t,
                   void**, void**>                          launch_kernel{"cuLaunchKernel"};
// clang-format on
} // namespace driver

CUDA_EVENTS_END_DETAIL
