// The one interface to the driver and the Compute Sanitizer API. Neither is linked, so a scripted driver can stand in.

#pragma once

#include <sanitizer.h>

#include <stdexcept>
#include <string>

// clang-format off
#define RACES_DRIVER_FUNCTIONS(X) \
  X(cuCtxFromGreenCtx) X(cuCtxGetDevice_v2) X(cuCtxGetStreamPriorityRange) X(cuCtxPopCurrent) X(cuCtxPushCurrent) \
  X(cuEventCreate) X(cuEventQuery) X(cuEventRecord) X(cuFuncGetParamInfo) X(cuGetErrorName) \
  X(cuGraphBatchMemOpNodeGetParams) X(cuGraphChildGraphNodeGetGraph) X(cuGraphCreate) X(cuGraphDestroy) \
  X(cuGraphEventRecordNodeGetEvent) X(cuGraphEventWaitNodeGetEvent) X(cuGraphGetEdges) X(cuGraphGetNodes) \
  X(cuGraphHostNodeGetParams) \
  X(cuGraphKernelNodeGetParams) X(cuGraphMemAllocNodeGetParams) X(cuGraphMemFreeNodeGetParams) \
  X(cuGraphMemcpyNodeGetParams) X(cuGraphNodeGetType) X(cuKernelGetParamInfo) X(cuLaunchKernel) X(cuMemAlloc) \
  X(cuMemGetInfo) X(cuMemHostAlloc) X(cuMemsetD8Async) X(cuMemsetD32Async) X(cuModuleGetFunction) \
  X(cuModuleLoadData) X(cuPointerGetAttributes) X(cuStreamCreateWithPriority) X(cuStreamGetCaptureInfo) \
  X(cuStreamGetCtx) X(cuStreamGetFlags) X(cuStreamIsCapturing) X(cuStreamQuery) X(cuStreamSynchronize) \
  X(cuTensorMapEncodeTiled) X(cuThreadExchangeStreamCaptureMode) X(cuCtxGetCurrent) X(cuFuncGetModule) \
  X(cuFuncGetName) X(cuFuncLoad) X(cuGraphMemsetNodeGetParams) X(cuKernelGetFunction) X(cuMemcpyHtoDAsync) \
  X(cuModuleGetGlobal) X(cuModuleUnload) X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuGraphExecGetFlags) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphKernelNodeGetAttribute)

#define RACES_SANITIZER_FUNCTIONS(X) \
  X(sanitizerAddPatches) X(sanitizerEnableCallback) X(sanitizerEnableDomain) X(sanitizerGetResultString) \
  X(sanitizerPatchInstructions) X(sanitizerPatchModule) X(sanitizerSetLaunchCallbackData) X(sanitizerSubscribe) \
  X(sanitizerGetFunctionPcAndSize)
// clang-format on

namespace races
{

// NOLINTBEGIN(bugprone-macro-parentheses): The argument is a name to declare.
#define RACES_DECLARE(name) decltype(&::name) name = nullptr;
// NOLINTEND(bugprone-macro-parentheses)

struct driver_api
{
  // These three throw std::runtime_error.
  void load(const char* sanitizer_path);
  void must(CUresult result, const char* action) const;
  void must(SanitizerResult result, const char* action) const;

  RACES_DRIVER_FUNCTIONS(RACES_DECLARE)
  RACES_SANITIZER_FUNCTIONS(RACES_DECLARE)
};

// Makes a context current, in a way that disturbs no stream capture.
class context_scope
{
public:
  context_scope(const driver_api& driver, CUcontext context);
  context_scope(const context_scope&)            = delete;
  context_scope& operator=(const context_scope&) = delete;
  ~context_scope();

private:
  const driver_api& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool pushed_;
};

} // namespace races
