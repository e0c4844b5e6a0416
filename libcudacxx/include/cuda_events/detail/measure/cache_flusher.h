// Pushes everything out of the L2 cache.

#pragma once

#include <cuda_events/detail/driver/scopes.h>
#include <cuda_events/detail/driver/stream_calls.h>

CUDA_EVENTS_BEGIN_DETAIL

class cache_flusher
{
public:
  CUDA_EVENTS_ABI explicit cache_flusher(context owner)
      : owner_(owner)
  {
    const context_scope scope{owner, operation};
    const relaxed_capture_scope relaxed{operation};
    int cache_size = 0;
    check_status(driver::device_attribute(&cache_size, cudaDevAttrL2CacheSize, device_of(owner, operation)), operation);
    size_ = 2 * static_cast<std::size_t>(cache_size); // The cache does not always evict its oldest line.
    check_status(driver::memory_allocate(&buffer_, size_), operation);
  }

  cache_flusher(const cache_flusher&)            = delete;
  cache_flusher& operator=(const cache_flusher&) = delete;

  ~cache_flusher()
  {
    const relaxed_capture_scope relaxed{std::nothrow};
    const context_scope scope{owner_, std::nothrow};
    driver::memory_free(buffer_);
  }

  CUDA_EVENTS_ABI void flush(cudaStream_t stream) const
  {
    const context_scope scope{owner_, operation};
    check_status(driver::memory_set(buffer_, 0, size_, explicit_stream(stream, operation)), operation);
  }

private:
  static constexpr const char* operation = "overwrite the L2 cache";

  context owner_;
  device_address buffer_ = 0;
  std::size_t size_      = 0;
};

CUDA_EVENTS_END_DETAIL
