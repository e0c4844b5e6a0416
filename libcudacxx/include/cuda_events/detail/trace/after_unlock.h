// Puts off work until its thread has left the tracer's lock.
//
// A record can block until its stream has room, and creating or destroying an event until another thread's record has
// returned. The thread that would let that stream go on may need the lock first.

#pragma once

#include <cuda_events/detail/trace/tracer.h>

#include <new>
#include <utility>

// The tracer may be of another release, so these layouts and the order of the virtual functions are fixed.
CUDA_EVENTS_BEGIN_STABLE
namespace detail
{
class follow_up
{
public:
  virtual ~follow_up()        = default;
  virtual void run() noexcept = 0;

  follow_up* next = nullptr; // The tracer's.
};

// The tracer from release 1.1 on. It answers latest_record() for its own address with its revision; 1.0's gives 0.
class deferring_tracer : public tracer
{
public:
  static constexpr std::uint64_t revision = 1;

  // For the holder of the lock, whose last unlock() then runs and deletes the work.
  virtual void defer(follow_up* work) noexcept = 0;

protected:
  ~deferring_tracer() = default;
};
} // namespace detail
CUDA_EVENTS_END_STABLE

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

// The caller holds the lock. With release 1.0's tracer, or with no memory, the work runs at once.
template <class Work>
void after_unlock(tracer& owner, Work work) noexcept
{
  void* const memory = owner.latest_record(&owner) >= deferring_tracer::revision
                       ? ::operator new(sizeof(follow_up_of<Work>), std::nothrow)
                       : nullptr;
  if (memory == nullptr)
  {
    work();
    return;
  }
  static_cast<deferring_tracer&>(owner).defer(new (memory) follow_up_of<Work>{std::move(work)});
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
