// Ends pooled events that were recorded in a stream capture.
//
// The driver links such an event to its capture. Recording it again or destroying it unlinks it without a lock, and so
// can crash if another thread is using or ending that capture. Nothing tells us when a capture has ended. So the event
// is never lent again, and is destroyed by the thread that recorded it, or else once that thread has gone.

#pragma once

#include <cuda_events/detail/pool/free_list.h>

#include <cerrno>

#include <sys/syscall.h>
#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

class captured_events
{
public:
  // The shelf for an event of `from` that this thread is about to record in a capture.
  [[nodiscard]] CUDA_EVENTS_COLD static shelf* adopt(shelf& from)
  {
    const int self = this_thread();
    destroy_strays([self](int thread) { return thread == self || has_gone(thread); });
    shelf* const made = from.make_private(self);
    from.leave(nullptr);
    return made;
  }

  // Ends the loan of an adopted event, on any thread.
  CUDA_EVENTS_COLD static void end(shelf& from, cudaEvent_t event) noexcept
  {
    if (in_forked_child || from.private_to() == this_thread())
    {
      from.leave(event);
    }
    else if (auto* const left = new (std::nothrow) stray{&from, event, nullptr}) // A leak is better than a crash.
    {
      keep(left);
    }
  }

  // Destroys the events that this thread recorded, and whose loans ended elsewhere.
  static void tidy() noexcept
  {
    destroy_strays([](int thread) { return thread == this_thread(); });
  }

private:
  struct stray
  {
    shelf* from;
    cudaEvent_t event;
    stray* next;
  };

  static int this_thread() noexcept
  {
    return static_cast<int>(::syscall(SYS_gettid));
  }

  static bool has_gone(int thread) noexcept
  {
    return ::syscall(SYS_tgkill, ::getpid(), thread, 0) != 0 && errno == ESRCH; // Signal 0 only asks.
  }

  static void keep(stray* left) noexcept
  {
    const std::lock_guard<spin_lock> guard{lock_};
    left->next = std::exchange(strays_, left);
  }

  template <class Chosen>
  static void destroy_strays(Chosen is_chosen) noexcept
  {
    if (in_forked_child) // A thread that it does not have may hold the lock.
    {
      return;
    }
    stray* doomed = nullptr;
    {
      const std::lock_guard<spin_lock> guard{lock_};
      std::pair<int, bool> latest{0, false}; // A thread and the answer for it, which takes a system call.
      for (stray** link = &strays_; *link != nullptr;)
      {
        stray* const each = *link;
        if (const int thread = each->from->private_to(); thread != latest.first)
        {
          latest = {thread, is_chosen(thread)};
        }
        if (latest.second)
        {
          *link = std::exchange(each->next, std::exchange(doomed, each));
        }
        else
        {
          link = &each->next;
        }
      }
    }
    while (doomed != nullptr)
    {
      doomed->from->leave(doomed->event);
      delete std::exchange(doomed, doomed->next);
    }
  }

  static inline spin_lock lock_;
  static inline stray* strays_ = nullptr;
};

CUDA_EVENTS_END_DETAIL
