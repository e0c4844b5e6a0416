#include <support/resources.h>

#include <algorithm>

namespace test
{
raw_stream make_stream(CUcontext context, unsigned flags)
{
  const context_scope scope{context};
  CUstream made = nullptr;
  CU_CALL(cuStreamCreate, &made, flags);
  return {made, [](CUstream stream) { CU_TRY(cuStreamDestroy, stream); }};
}

raw_event make_event(CUcontext context, unsigned flags)
{
  const context_scope scope{context};
  CUevent made = nullptr;
  CU_CALL(cuEventCreate, &made, flags);
  return {made, [](CUevent event) { CU_TRY(cuEventDestroy, event); }};
}

pinned_words::pinned_words(std::size_t count)
{
  auto* const context = primary_context();
  const context_scope scope{context};
  void* memory = nullptr;
  CU_CALL(cuMemHostAlloc, &memory, count * sizeof(std::uint32_t), CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  words_.reset(static_cast<std::uint32_t*>(memory), [context](std::uint32_t* words) {
    const context_scope freeing{context};
    CU_TRY(cuCtxSynchronize);
    CU_TRY(cuMemFreeHost, words);
  });
  std::fill_n(words_.get(), count, 0);
}

void pinned_words::write(CUstream stream, std::size_t index, std::uint32_t value) const
{
  const context_scope scope{context_of(stream)};
  CU_CALL(cuStreamWriteValue32, stream, address(index), value, 0);
}

std::uint32_t pinned_words::operator[](std::size_t index) const
{
  return __atomic_load_n(words_.get() + index, __ATOMIC_ACQUIRE);
}

CUdeviceptr pinned_words::address(std::size_t index) const
{
  return reinterpret_cast<CUdeviceptr>(words_.get() + index); // Addressing is unified.
}
} // namespace test
