// The toolkit's <cuda/memory_resource> takes our stream_ref, whichever header comes first.
//
// REQUIRES: toolkit-stream-ref
// DEFINE: %{compile} = %{cxx} -fsyntax-only -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE %s
// RUN: %{compile} -include cuda/memory_resource -include cuda/stream
// RUN: %{compile} -include cuda/stream -include cuda/memory_resource -std=c++20

#include <cuda/memory_resource>
#include <cuda/stream>

#include <cstddef>

// It has the members that a stream-ordered resource needs before and after CCCL 3.1.
struct resource
{
  void* allocate(std::size_t, std::size_t);
  void deallocate(void*, std::size_t, std::size_t);
  void* allocate_async(std::size_t, std::size_t, cuda::stream_ref);
  void deallocate_async(void*, std::size_t, std::size_t, cuda::stream_ref);

  void* allocate_sync(std::size_t, std::size_t);
  void deallocate_sync(void*, std::size_t, std::size_t);
  void* allocate(cuda::stream_ref, std::size_t, std::size_t);
  void deallocate(cuda::stream_ref, void*, std::size_t, std::size_t);

  bool operator==(const resource&) const;
  bool operator!=(const resource&) const;
};

#if CUDART_VERSION >= 13010
static_assert(cuda::mr::resource<resource>);
#else
static_assert(cuda::mr::async_resource<resource>);
#endif
