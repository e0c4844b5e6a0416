// Pushes everything out of the L2 cache, and leaves it full of clean lines that nobody wants.

#pragma once

#include <cuda_events/detail/measure/target.h>
#include <cuda_events/detail/sync/owned_handle.h>

CUDA_EVENTS_BEGIN_DETAIL

// It reads a buffer. Writing one would leave dirty lines, and the body would pay for writing them back.
//
// Persisting lines give way only to other persisting lines, so it reads the buffer as persisting, and then as normal to
// release the lines again. cuCtxResetPersistingL2Cache would make the next kernel wait for every stream.
class cache_flusher
{
public:
  CUDA_EVENTS_ABI cache_flusher(const measure_target& target, bool with_spare_part)
      : target_(target)
      , last_read_(create_event(target.ctx.handle, cudaEventDisableTiming), false)
      , largest_window_(static_cast<std::size_t>(target.attribute(cudaDevAttrMaxAccessPolicyWindowSize)))
  {
    if (target.attribute(cudaDevAttrMaxPersistingL2CacheSize) == 0)
    {
      largest_window_ = 0;
    }
    // Twice the cache, which does not always evict its oldest line.
    const std::size_t wanted   = 2 * static_cast<std::size_t>(target.attribute(cudaDevAttrL2CacheSize));
    constexpr std::size_t unit = helper_kernels::bytes_read_per_block;
    size_                      = std::max((wanted + unit - 1) / unit, std::size_t{1}) * unit;
    spare_size_                = with_spare_part ? ((size_ / unit / 2) + 1) * unit : 0;

    const context_scope scope{target.ctx.handle, operation};
    const relaxed_capture_scope relaxed{operation};
    // Where there is a pool, use it: freeing other memory waits for every kernel in the context.
    from_pool_ = driver::memory_allocate_async(&buffer_, size_ + spare_size_, stream()).status == cudaSuccess;
    if (!from_pool_)
    {
      check_status(driver::memory_allocate(&buffer_, size_ + spare_size_), operation);
    }
  }

  cache_flusher(const cache_flusher&)            = delete;
  cache_flusher& operator=(const cache_flusher&) = delete;

  ~cache_flusher()
  {
    const relaxed_capture_scope relaxed{std::nothrow};
    const context_scope scope{target_.ctx.handle, std::nothrow};
    driver::event_sync(last_read_.expose()); // It may still be running if the body has thrown.
    if (!from_pool_ || driver::memory_free_async(buffer_, stream()).status != cudaSuccess)
    {
      driver::memory_free(buffer_);
    }
    driver::stream_sync(stream()); // Only then does a pool give memory back.
  }

  // It waits for the measured stream before, and for itself after.
  CUDA_EVENTS_ABI void flush()
  {
    synchronize(target_.stream, target_.hooks);
    const context_scope scope{target_.ctx.handle, operation};
    const relaxed_capture_scope relaxed{operation};
    if (!zeroed_ || !target_.kernels)
    {
      check_status(driver::memory_set(buffer_, 0, size_ + spare_size_, stream()), operation);
    }
    if (target_.kernels)
    {
      if (largest_window_ != 0 || !zeroed_) // The zeroing's own dirty lines take two passes.
      {
        read_as(cudaAccessPropertyPersisting);
      }
      read_as(cudaAccessPropertyNormal);
    }
    zeroed_ = true;
    sync_stream(stream());
  }

  // A short kernel for the measured stream, to go just before a sample. A flush also evicts the GPU's own data about
  // launches, and the GPU fetches that again meanwhile, as it would behind the kernel that had emptied the cache.
  CUDA_EVENTS_ABI void queue_lead_in() const
  {
    constexpr std::size_t unit = helper_kernels::bytes_read_per_block;
    if (target_.kernels)
    {
      target_.kernels.read_memory(target_.stream, buffer_, ((size_ / unit / 4) + 1) * unit);
      record_event(last_read_.expose(), target_.stream);
    }
  }

  // Queues a read of as much as the cache holds on the measured stream. No flush leaves any of it in the cache, so its
  // time depends only on how many dirty lines it has to evict.
  CUDA_EVENTS_ABI void queue_spare_read() const
  {
    target_.kernels.read_memory(target_.stream, buffer_ + size_, spare_size_);
    record_event(last_read_.expose(), target_.stream);
  }

private:
  static constexpr const char* operation = "flush the L2 cache";

  [[nodiscard]] cudaStream_t stream() const noexcept
  {
    return target_.side.get();
  }

  CUDA_EVENTS_ABI void read_as(cudaAccessProperty property)
  {
    if (largest_window_ != 0)
    {
      cudaStreamAttrValue value{};
      void* const begin        = reinterpret_cast<void*>(buffer_); // NOLINT(performance-no-int-to-ptr)
      value.accessPolicyWindow = {begin, std::min(size_, largest_window_), 1.0F, property, cudaAccessPropertyNormal};
      check_status(driver::stream_set_attribute(stream(), cudaStreamAttributeAccessPolicyWindow, &value), operation);
    }
    target_.kernels.read_memory(stream(), buffer_, size_);
  }

  const measure_target& target_;
  owned_handle last_read_;
  std::size_t largest_window_; // 0 on a GPU without persisting lines.
  device_address buffer_  = 0;
  std::size_t size_       = 0;
  std::size_t spare_size_ = 0; // It follows the part that a flush reads.
  bool from_pool_         = false;
  bool zeroed_            = false;
};

CUDA_EVENTS_END_DETAIL
