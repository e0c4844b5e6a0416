// The state of a kokkos::Event on Kokkos::Cuda.

#pragma once

#include <cuda_events/detail/kokkos/instance.h>
#include <cuda_events/detail/sync/owned_handle.h>

#include <atomic>
#include <map>

CUDA_EVENTS_BEGIN_DETAIL

// A CUDA event belongs to one device, and the instances may be of several. So it has one for each, made on first use
// and kept to the end, since another thread may be querying it.
class kokkos_cuda_state : public own_state
{
public:
  template <class Exec>
  CUDA_EVENTS_ABI void record_on(const Exec& exec)
  {
    const int device         = exec.cuda_device();
    const device_event* used = latest_.load(std::memory_order_acquire);
    if (CUDA_EVENTS_UNLIKELY(used == nullptr || used->first != device))
    {
      used = &event_on(device);
    }
    const instance_stream stream{exec};
    record_event(used->second.expose(), stream.get());
    latest_.store(used, std::memory_order_release);
  }

  // Null until the first record.
  [[nodiscard]] cudaEvent_t handle() const noexcept
  {
    const device_event* const latest = latest_.load(std::memory_order_acquire);
    return latest != nullptr ? latest->second.peek().handle : nullptr;
  }

  [[nodiscard]] CUDA_EVENTS_ABI bool is_done() const
  {
    const native_state event{handle(), false};
    return event.handle == nullptr || event.is_done();
  }

  CUDA_EVENTS_ABI void sync() const
  {
    if (const native_state event{handle(), false}; event.handle != nullptr)
    {
      event.sync();
    }
  }

  CUDA_EVENTS_ABI void enqueue_wait(::cuda::stream_ref stream) const
  {
    if (const native_state event{handle(), false}; event.handle != nullptr)
    {
      event.enqueue_wait(stream);
    }
  }

  [[nodiscard]] trace_subject subject() const noexcept
  {
    const void* const key = handle();
    return {key != nullptr ? key : this, key == nullptr, false};
  }

private:
  using device_event = std::pair<const int, owned_handle>;

  // Creating or destroying an event blocks while any launch queue is full, so neither happens under the lock.
  CUDA_EVENTS_ABI CUDA_EVENTS_COLD const device_event& event_on(int device)
  {
    {
      const std::lock_guard<std::mutex> guard{lock_};
      if (const auto found = events_.find(device); found != events_.end())
      {
        return *found;
      }
    }
    owned_handle made = create_owned(primary_context(device, creating_event), flags::none);
    const std::lock_guard<std::mutex> guard{lock_};
    return *events_.try_emplace(device, std::move(made))
              .first; // If another thread was quicker, `made` keeps its event.
  }

  std::atomic<const device_event*> latest_{nullptr};
  std::mutex lock_;
  std::map<int, owned_handle> events_;
};

CUDA_EVENTS_END_DETAIL
