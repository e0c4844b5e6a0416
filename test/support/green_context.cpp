#include <support/green_context.h>

#include <catch2/catch_test_macros.hpp>

//! As CU_CALL, for a function with its signature of CUDA 12.5.
#define GREEN_CALL(name, ...) \
  check_status(reinterpret_cast<decltype(&(name))>(optional_driver_symbol(#name, 12050))(__VA_ARGS__), #name)

namespace test
{
green_context::green_context()
{
#if CUDA_VERSION >= 12050
  if (optional_driver_symbol("cuGreenCtxStreamCreate", 12050) == nullptr)
  {
    SKIP("needs a driver with green contexts");
  }
  primary_context();
  CUdevResource whole{};
  CUdevResource part{};
  unsigned parts = 1;
  GREEN_CALL(cuDeviceGetDevResource, 0, &whole, CU_DEV_RESOURCE_TYPE_SM);
  GREEN_CALL(cuDevSmResourceSplitByCount, &part, &parts, &whole, nullptr, 0, sm_count);
  CUdevResourceDesc description = nullptr;
  GREEN_CALL(cuDevResourceGenerateDesc, &description, &part, 1);
  CUgreenCtx green = nullptr;
  GREEN_CALL(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  green_.reset(green, [](CUgreenCtx made) { GREEN_CALL(cuGreenCtxDestroy, made); });
  GREEN_CALL(cuCtxFromGreenCtx, &context_, green);
  CUstream stream = nullptr;
  GREEN_CALL(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
  stream_.reset(stream, [](CUstream made) {
    CU_TRY(cuStreamSynchronize, made);
    CU_TRY(cuStreamDestroy, made);
  });
#else
  SKIP("needs the headers of CUDA 12.5");
#endif
}

CUcontext green_context::context() const
{
  return context_;
}

CUstream green_context::stream() const
{
  return stream_.get();
}
} // namespace test
