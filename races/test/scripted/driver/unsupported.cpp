// The functions that the collector resolves for features that this driver lacks. They deliver no callback.

#include "api.h"

namespace scripted
{

extern "C" CUresult cuCtxFromGreenCtx(CUcontext*, CUgreenCtx)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" CUresult cuGraphMemAllocNodeGetParams(CUgraphNode, CUDA_MEM_ALLOC_NODE_PARAMS*)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" CUresult cuGraphMemFreeNodeGetParams(CUgraphNode, CUdeviceptr*)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" CUresult cuKernelGetFunction(CUfunction*, CUkernel)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" CUresult cuKernelGetParamInfo(CUkernel, std::size_t, std::size_t*, std::size_t*)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

extern "C" CUresult cuTensorMapEncodeTiled(CUtensorMap*,
                                           CUtensorMapDataType,
                                           cuuint32_t,
                                           void*,
                                           const cuuint64_t*,
                                           const cuuint64_t*,
                                           const cuuint32_t*,
                                           const cuuint32_t*,
                                           CUtensorMapInterleave,
                                           CUtensorMapSwizzle,
                                           CUtensorMapL2promotion,
                                           CUtensorMapFloatOOBfill)
{
  return CUDA_ERROR_NOT_SUPPORTED;
}

} // namespace scripted
