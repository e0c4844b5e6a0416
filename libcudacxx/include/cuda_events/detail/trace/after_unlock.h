// Puts off work until its thread has left the tracer's lock.
//
// A record can block until its stream has room, and creating or destroying an event until another thread's record has
// returned. The thread that would let that stream go on may need the lock first.

#pragma once

#include <cuda_events/detail/trace/tracer.h>

#include <new>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

template <class Work>
class follow_up_of final : public follow_up
{
public:
  explicit follow_up_of(Work&& work) noexcept
      : work_(std::move(work))
  {}

  void run() noexcept override
  {
    work_();
  }

private:
  Work work_;
};

// The caller holds the lock. With no memory, the work runs at once.
template <class Work>
void after_unlock(tracer& owner, Work work) noexcept
{
  void* const memory = ::operator new(sizeof(follow_up_of<Work>), std::nothrow);
  if (memory == nullptr)
  {
    work();
    return;
  }
  owner.defer(new (memory) follow_up_of<Work>{std::move(work)});
}

// Keeps `value` until then.
template <class Value>
void destroy_after_unlock(tracer& owner, Value value) noexcept
{
  after_unlock(owner, [kept = std::move(value)] { static_cast<void>(kept); });
}

// For code that a listener may call. The constructor of a plugin's static takes the tracer's lock under the loader's.
CUDA_EVENTS_PER_LIBRARY inline void keep_loaded_after_unlock() noexcept
{
  if (CUDA_EVENTS_UNLIKELY(!__atomic_load_n(&kept_loaded, __ATOMIC_ACQUIRE)))
  {
    if (tracer* const owner = installed_tracer(); owner != nullptr && owner->reporting_thread() == 0)
    {
      after_unlock(*owner, [] { keep_loaded(); });
      return;
    }
    keep_loaded();
  }
}

CUDA_EVENTS_END_DETAIL
