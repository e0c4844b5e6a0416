// Memory, and the stream operations on it. Device memory is host memory, at the same address.
#include "entry.h"

#include <cstdlib>
#include <cstring>

namespace sim
{
namespace
{
char* address(CUdeviceptr pointer)
{
  return reinterpret_cast<char*>(pointer); // NOLINT(performance-no-int-to-ptr)
}

std::shared_ptr<memory> range_at(const void* pointer)
{
  for (const auto& weak : state().ranges)
  {
    if (auto range = weak.lock(); range && range->begin <= pointer && pointer < range->end)
    {
      return range;
    }
  }
  return nullptr;
}

memory& add_range(memory::kind place, void* begin, std::size_t size)
{
  const auto range = make_in_current_context<memory>();
  range->place     = place;
  range->begin     = static_cast<char*>(begin);
  range->end       = range->begin + size;
  state().ranges.push_back(range);
  return *range;
}

void* allocate(memory::kind place, std::size_t size)
{
  potentially_unsafe();
  require(size != 0);
  require(size <= std::size_t{1} << 30, CUDA_ERROR_OUT_OF_MEMORY);
  const std::shared_ptr<void> storage{std::calloc(size, 1), std::free};
  add_range(place, storage.get(), size).storage = storage;
  return storage.get();
}

//! Like the real calls, this waits for all the work of the context.
void release(memory::kind place, const void* begin, CUresult if_unknown)
{
  potentially_unsafe();
  const auto range = range_at(begin);
  require(range && range->begin == begin && range->place == place, if_unknown);
  drain(*range->owner);
  destroy(*range);
}

//! The address, if a stream may reach these bytes.
char* reachable(CUdeviceptr pointer, std::size_t size)
{
  const auto range = range_at(address(pointer));
  require(range && address(pointer) + size <= range->end);
  return address(pointer);
}

template <class Element>
void fill(CUdeviceptr to, Element value, std::size_t count, CUstream on)
{
  const auto s = stream_for_work(on);
  auto* first  = reinterpret_cast<Element*>(reachable(to, count * sizeof value));
  submit(*s, CU_GRAPH_NODE_TYPE_MEMSET, queueing([=] {
    std::fill_n(first, count, value);
    return CUDA_SUCCESS;
  }));
}

void copy(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream on)
{
  const auto s = stream_for_work(on);
  submit(*s, CU_GRAPH_NODE_TYPE_MEMCPY, queueing([=] {
    std::memmove(address(to), address(from), size);
    return CUDA_SUCCESS;
  }));
  if (!s->capturing && !(range_at(address(to)) && range_at(address(from))))
  {
    finish(s->last, *s->owner); // Pageable memory.
  }
}

bool satisfies(std::uint32_t found, std::uint32_t value, unsigned flags)
{
  switch (flags & 3U)
  {
    case CU_STREAM_WAIT_VALUE_GEQ:
      return static_cast<std::int32_t>(found - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ:
      return found == value;
    case CU_STREAM_WAIT_VALUE_AND:
      return (found & value) != 0;
    default:
      return ~(found | value) != 0;
  }
}

std::uint32_t* word_at(CUdeviceptr pointer)
{
  require(pointer % sizeof(std::uint32_t) == 0);
  return reinterpret_cast<std::uint32_t*>(reachable(pointer, sizeof(std::uint32_t)));
}

void serve_stream_operations()
{
  serve("cuMemsetD8Async",
        [](CUdeviceptr to, unsigned char value, std::size_t count, CUstream on) { fill(to, value, count, on); });
  serve("cuMemsetD32Async",
        [](CUdeviceptr to, unsigned value, std::size_t count, CUstream on) { fill(to, value, count, on); });
  serve("cuMemcpyAsync",
        [](CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream on) { copy(to, from, size, on); });
  serve("cuStreamWriteValue32", [](CUstream on, CUdeviceptr at, cuuint32_t value, unsigned) {
    const auto s = stream_for_work(on);
    submit(*s, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, queueing([word = word_at(at), value] {
      __atomic_store_n(word, value, __ATOMIC_RELEASE);
      return CUDA_SUCCESS;
    }));
  });
  serve("cuStreamWaitValue32", [](CUstream on, CUdeviceptr at, cuuint32_t value, unsigned flags) {
    const auto s = stream_for_work(on);
    task wait;
    wait.ready = [word = word_at(at), value, flags] {
      return satisfies(__atomic_load_n(word, __ATOMIC_ACQUIRE), value, flags);
    };
    submit(*s, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, [wait](stream& target) { enqueue(target, wait); });
  });
}
} // namespace

void serve_memory()
{
  serve_stream_operations();
  serve("cuMemAlloc", [](CUdeviceptr* out, std::size_t size) {
    *out = reinterpret_cast<CUdeviceptr>(allocate(memory::kind::device, size));
  });
  serve("cuMemFree",
        [](CUdeviceptr pointer) { release(memory::kind::device, address(pointer), CUDA_ERROR_INVALID_VALUE); });
  serve("cuMemAllocAsync", [](CUdeviceptr* out, std::size_t size, CUstream on) {
    require(!stream_for_work(on)->capturing, CUDA_ERROR_NOT_SUPPORTED); // The double has no allocation nodes.
    *out = reinterpret_cast<CUdeviceptr>(allocate(memory::kind::device, size));
  });
  serve("cuMemFreeAsync", [](CUdeviceptr pointer, CUstream on) {
    const auto range = range_at(address(pointer));
    require(range && range->begin == address(pointer));
    queueing([storage = range->storage] { return CUDA_SUCCESS; }, 0)(*stream_for_work(on));
    destroy(*range);
  });
  serve("cuMemHostAlloc", [](void** out, std::size_t size, unsigned) { *out = allocate(memory::kind::pinned, size); });
  serve("cuMemFreeHost", [](void* pointer) { release(memory::kind::pinned, pointer, CUDA_ERROR_INVALID_VALUE); });
  serve("cuMemHostRegister", [](void* begin, std::size_t size, unsigned) {
    await_blocked_launches();
    potentially_unsafe();
    current_context();
    require(begin != nullptr && size != 0);
    require(!range_at(begin), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    add_range(memory::kind::registered, begin, size);
  });
  serve("cuMemHostUnregister",
        [](void* begin) { release(memory::kind::registered, begin, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED); });
  serve("cuMemHostGetDevicePointer", [](CUdeviceptr* out, void* pointer, unsigned) {
    current_context();
    require(range_at(pointer) != nullptr);
    *out = reinterpret_cast<CUdeviceptr>(pointer);
  });
}
} // namespace sim
