// The errors that leave a context unusable. libcudacxx/test/every_toolkit holds their list to each toolkit's cuda.h.
#include <support/library.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/sync.h>

#include <string>
#include <tuple>

TEST_CASE_METHOD(test::simulated_fixture,
                 "A sticky error is named and explained, and the call is not retried",
                 "[core]")
{
  const auto [status, name, cause] = GENERATE(table<int, std::string, std::string>({
    {226, "CUDA_ERROR_CONTAINED", "a peer's memory"},
    {700, "CUDA_ERROR_ILLEGAL_ADDRESS", "compute-sanitizer"},
    {702, "CUDA_ERROR_LAUNCH_TIMEOUT", "watchdog"},
    {710, "CUDA_ERROR_ASSERT", "assertion"},
    {714, "CUDA_ERROR_HARDWARE_STACK_ERROR", "compute-sanitizer"},
    {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION", "compute-sanitizer"},
    {716, "CUDA_ERROR_MISALIGNED_ADDRESS", "compute-sanitizer"},
    {717, "CUDA_ERROR_INVALID_ADDRESS_SPACE", "compute-sanitizer"},
    {718, "CUDA_ERROR_INVALID_PC", "compute-sanitizer"},
    {719, "CUDA_ERROR_LAUNCH_FAILED", "compute-sanitizer"},
    {721, "CUDA_ERROR_TENSOR_MEMORY_LEAK", "tensor memory"},
    {810, "CUDA_ERROR_MPS_CLIENT_TERMINATED", "MPS server"},
    {911, "CUDA_ERROR_EXTERNAL_DEVICE", "outside the GPU"},
  }));
  const events::basic_event<> event{test::device};
  for (const std::string& text : {name, cause, std::string{"context is unusable"}})
  {
    // On a default stream, a thread with no context gets a second try after any other error.
    const test::injected_failure failure{"cuStreamWaitEvent", static_cast<CUresult>(status)};
    CHECK_FAILS(events::wait(cudaStreamLegacy, event), status, text);
  }
}
