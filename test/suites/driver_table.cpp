// The library declares the driver's functions without cuda.h. This holds those declarations against NVIDIA's.
#include <support/library.h>

#include <cuda_events/detail/driver/table.h>

#include <cudaTypedefs.h>

#include <type_traits>

namespace
{
namespace driver = events::detail::driver;

template <class T>
constexpr bool is_number = std::is_integral_v<T> || std::is_enum_v<T>;

template <class Ours, class Theirs>
constexpr bool alike();

template <class... Ours, class... Theirs>
constexpr bool callbacks_alike(void (* /*ours*/)(Ours...), void (* /*theirs*/)(Theirs...))
{
  return (alike<Ours, Theirs>() && ...);
}

//! Whether the two are passed alike and, if pointers, lead to the same. Our `void` stands for anything.
template <class Ours, class Theirs>
constexpr bool alike()
{
  if constexpr (std::is_same_v<Ours, Theirs> || std::is_void_v<Ours>)
  {
    return true;
  }
  else if constexpr (std::is_function_v<Ours>)
  {
    return callbacks_alike(static_cast<Ours*>(nullptr), static_cast<Theirs*>(nullptr));
  }
  else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
  {
    return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  }
  else
  {
    return sizeof(Ours) == sizeof(Theirs)
        && is_number<Ours> == is_number<Theirs> && std::is_class_v<Ours> == std::is_class_v<Theirs>;
  }
}

template <class... Ours, class... Theirs>
constexpr bool agrees(const events::detail::driver_call<Ours...>& /*ours*/, CUresult (* /*theirs*/)(Theirs...))
{
  return (alike<Ours, Theirs>() && ...);
}

#define AGREES(ours, theirs) static_assert(agrees(driver::ours, PFN_##theirs{}))

static_assert(!agrees(driver::device_count, static_cast<CUresult (*)(long*)>(nullptr)));
static_assert(!agrees(driver::event_elapsed, static_cast<CUresult (*)(int*, CUevent, CUevent)>(nullptr)));

// Of each function, the latest version up to 12000, which is the one that cuGetProcAddress gives us.
AGREES(error_name, cuGetErrorName_v6000);
AGREES(error_string, cuGetErrorString_v6000);
AGREES(driver_version, cuDriverGetVersion_v2020);
AGREES(device_count, cuDeviceGetCount_v2000);
AGREES(device_get, cuDeviceGet_v2000);
AGREES(device_attribute, cuDeviceGetAttribute_v2000);
AGREES(device_name, cuDeviceGetName_v2000);
AGREES(device_reaches_peer, cuDeviceCanAccessPeer_v4000);
AGREES(primary_retain, cuDevicePrimaryCtxRetain_v7000);
AGREES(primary_release, cuDevicePrimaryCtxRelease_v11000);
AGREES(primary_state, cuDevicePrimaryCtxGetState_v7000);
AGREES(context_current, cuCtxGetCurrent_v4000);
AGREES(context_push, cuCtxPushCurrent_v4000);
AGREES(context_pop, cuCtxPopCurrent_v4000);
AGREES(context_id, cuCtxGetId_v12000);
AGREES(context_device, cuCtxGetDevice_v2000);
AGREES(event_create, cuEventCreate_v2000);
AGREES(event_destroy, cuEventDestroy_v4000);
AGREES(event_record, cuEventRecord_v2000);
AGREES(event_record_with_flags, cuEventRecordWithFlags_v11010);
AGREES(event_query, cuEventQuery_v2000);
AGREES(event_sync, cuEventSynchronize_v2000);
AGREES(event_elapsed, cuEventElapsedTime_v2000);
AGREES(event_export, cuIpcGetEventHandle_v4010);
AGREES(event_import, cuIpcOpenEventHandle_v4010);
AGREES(stream_create, cuStreamCreateWithPriority_v5050);
AGREES(stream_destroy, cuStreamDestroy_v4000);
AGREES(stream_query, cuStreamQuery_v2000);
AGREES(stream_sync, cuStreamSynchronize_v2000);
AGREES(stream_wait_event, cuStreamWaitEvent_v3020);
AGREES(stream_context, cuStreamGetCtx_v9020);
AGREES(stream_id, cuStreamGetId_v12000);
AGREES(stream_flags, cuStreamGetFlags_v5050);
AGREES(stream_priority, cuStreamGetPriority_v5050);
AGREES(stream_set_attribute, cuStreamSetAttribute_v11000);
AGREES(stream_copy_attributes, cuStreamCopyAttributes_v11000);
AGREES(stream_write_value, cuStreamWriteValue32_v11070);
AGREES(stream_wait_value, cuStreamWaitValue32_v11070);
AGREES(capture_status, cuStreamIsCapturing_v10000);
AGREES(capture_exchange_mode, cuThreadExchangeStreamCaptureMode_v10010);
AGREES(capture_begin, cuStreamBeginCapture_v10010);
AGREES(capture_end, cuStreamEndCapture_v10000);
AGREES(graph_create, cuGraphCreate_v10000);
AGREES(graph_destroy, cuGraphDestroy_v10000);
AGREES(graph_instantiate, cuGraphInstantiateWithFlags_v11040);
AGREES(graph_launch, cuGraphLaunch_v10000);
AGREES(graph_exec_destroy, cuGraphExecDestroy_v10000);
AGREES(graph_nodes, cuGraphGetNodes_v10000);
AGREES(graph_edges, cuGraphGetEdges_v10000);
AGREES(graph_node_type, cuGraphNodeGetType_v10000);
AGREES(graph_add_empty, cuGraphAddEmptyNode_v10000);
AGREES(graph_add_kernel, cuGraphAddKernelNode_v12000);
AGREES(graph_add_child, cuGraphAddChildGraphNode_v10000);
AGREES(graph_add_record, cuGraphAddEventRecordNode_v11010);
AGREES(graph_add_wait, cuGraphAddEventWaitNode_v11010);
AGREES(host_register, cuMemHostRegister_v6050);
AGREES(host_unregister, cuMemHostUnregister_v4000);
AGREES(host_device_address, cuMemHostGetDevicePointer_v3020);
AGREES(memory_allocate, cuMemAlloc_v3020);
AGREES(memory_free, cuMemFree_v3020);
AGREES(memory_allocate_async, cuMemAllocAsync_v11020);
AGREES(memory_free_async, cuMemFreeAsync_v11020);
AGREES(memory_set, cuMemsetD8Async_v3020);
AGREES(module_load, cuModuleLoadData_v2000);
AGREES(module_unload, cuModuleUnload_v2000);
AGREES(module_function, cuModuleGetFunction_v2000);
AGREES(launch_kernel, cuLaunchKernel_v4000);
#if CUDA_VERSION >= 12030
AGREES(graph_edges_with_data, cuGraphGetEdges_v12030);
static_assert(sizeof(CUgraphEdgeData) == sizeof(std::uint64_t));
#endif
#if CUDA_VERSION >= 12050
AGREES(stream_green_context, cuStreamGetCtx_v12050);
AGREES(context_record_event, cuCtxRecordEvent_v12050);
#endif
#if CUDA_VERSION >= 12090
AGREES(log_subscribe, cuLogsRegisterCallback_v12090);
AGREES(log_unsubscribe, cuLogsUnregisterCallback_v12090);
#endif
} // namespace

TEST_CASE("The runtime's constants that go to the driver, or come from it, have the driver's values", "[driver]")
{
  const auto same = [](auto runtime, auto driver) { return static_cast<int>(runtime) == static_cast<int>(driver); };
  CHECK(same(cudaEventBlockingSync, CU_EVENT_BLOCKING_SYNC));
  CHECK(same(cudaEventDisableTiming, CU_EVENT_DISABLE_TIMING));
  CHECK(same(cudaEventInterprocess, CU_EVENT_INTERPROCESS));
  CHECK(same(cudaEventRecordExternal, CU_EVENT_RECORD_EXTERNAL));
  CHECK(same(cudaEventWaitExternal, CU_EVENT_WAIT_EXTERNAL));
  CHECK(same(cudaStreamNonBlocking, CU_STREAM_NON_BLOCKING));
  CHECK(same(cudaHostRegisterMapped, CU_MEMHOSTREGISTER_DEVICEMAP));
  CHECK(same(cudaDevAttrL2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE));
  CHECK(same(cudaDevAttrClockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE));
  CHECK(same(cudaDevAttrMemoryClockRate, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE));
  CHECK(same(cudaDevAttrGlobalMemoryBusWidth, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH));
  CHECK(same(cudaDevAttrMaxPersistingL2CacheSize, CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE));
  CHECK(same(cudaDevAttrMaxAccessPolicyWindowSize, CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE));
  CHECK(same(cudaStreamAttributeAccessPolicyWindow, CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW));
  CHECK(same(cudaAccessPropertyPersisting, CU_ACCESS_PROPERTY_PERSISTING));
  CHECK(same(cudaAccessPropertyNormal, CU_ACCESS_PROPERTY_NORMAL));
  CHECK(same(cudaGraphInstantiateFlagAutoFreeOnLaunch, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
  CHECK(same(cudaGraphInstantiateFlagUseNodePriority, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY));
  CHECK(same(cudaStreamCaptureStatusActive, CU_STREAM_CAPTURE_STATUS_ACTIVE));
  CHECK(same(cudaStreamCaptureModeThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  CHECK(same(cudaStreamCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
  CHECK(same(cudaStreamCaptureStatusNone, CU_STREAM_CAPTURE_STATUS_NONE));
  CHECK(same(cudaGraphNodeTypeGraph, CU_GRAPH_NODE_TYPE_GRAPH));
  CHECK(same(cudaGraphNodeTypeEmpty, CU_GRAPH_NODE_TYPE_EMPTY));
  CHECK(same(cudaGraphNodeTypeWaitEvent, CU_GRAPH_NODE_TYPE_WAIT_EVENT));
  CHECK(same(cudaGraphNodeTypeEventRecord, CU_GRAPH_NODE_TYPE_EVENT_RECORD));
  CHECK(same(cudaGraphNodeTypeMemAlloc, CU_GRAPH_NODE_TYPE_MEM_ALLOC));
  CHECK(same(cudaGraphNodeTypeMemFree, CU_GRAPH_NODE_TYPE_MEM_FREE));
  CHECK(same(cudaErrorNotReady, CUDA_ERROR_NOT_READY));
  CHECK(same(cudaErrorSymbolNotFound, CUDA_ERROR_NOT_FOUND));
  CHECK(same(cudaErrorInitializationError, CUDA_ERROR_NOT_INITIALIZED));
  CHECK(same(cudaErrorCudartUnloading, CUDA_ERROR_DEINITIALIZED));
  CHECK(same(cudaErrorDeviceUninitialized, CUDA_ERROR_INVALID_CONTEXT));
  CHECK(same(cudaErrorContextIsDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED));
  CHECK(same(cudaErrorStreamCaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
  CHECK(same(cudaErrorStreamCaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED));
  CHECK(same(cudaErrorStreamCaptureUnjoined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
  CHECK(cudaStreamLegacy == CU_STREAM_LEGACY);
  CHECK(cudaStreamPerThread == CU_STREAM_PER_THREAD);
}
