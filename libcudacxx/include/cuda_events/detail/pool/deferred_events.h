// Destroys pooled events that were recorded in a stream capture.
//
// The driver links such an event to its capture. Recording it again or destroying it unlinks it without a lock, and so
// can crash if another thread is using or ending that capture. Nothing tells us when a capture has ended. So the event
// is never reused, and is destroyed by the thread that recorded it, or else once that thread has exited.

#pragma once

#include <cuda_events/detail/driver/event_calls.h>
#include <cuda_events/detail/driver/spin_lock.h>
#include <cuda_events/detail/driver/thread_id.h>

#include <mutex>
#include <new>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

class deferred_events
{
public:
  // Destroys the event now if this is the thread that recorded it, and otherwise leaves it to that thread.
  CUDA_EVENTS_COLD static void destroy(context_identity ctx, cudaEvent_t event, int recorded_by) noexcept
  {
    if (in_forked_child || recorded_by == current_thread_id())
    {
      destroy_event(ctx, event);
    }
    else if (auto* const added = new (std::nothrow) node{ctx, event, recorded_by}) // A leak is better than a crash.
    {
      const std::lock_guard<spin_lock> guard{lock_};
      node* const first = find(recorded_by);
      if (first != nullptr)
      {
        added->same_thread = std::exchange(first->same_thread, added);
      }
      else
      {
        added->next_thread = std::exchange(first_, added);
      }
    }
  }

  // Destroys the deferred events that this thread recorded.
  static void collect_own() noexcept
  {
    collect_if([](int thread) { return thread == current_thread_id(); });
  }

  // The same, and those of threads that have exited.
  CUDA_EVENTS_COLD static void collect_own_and_orphaned() noexcept
  {
    collect_if([](int thread) { return thread == current_thread_id() || thread_has_exited(thread); });
  }

private:
  // The events of one thread hang from the first of them, so that passing over a thread takes one step.
  struct node
  {
    context_identity ctx;
    cudaEvent_t event = nullptr;
    int recorded_by   = 0;
    node* same_thread = nullptr;
    node* next_thread = nullptr;
  };

  static node* find(int thread) noexcept
  {
    node* each = first_;
    while (each != nullptr && each->recorded_by != thread)
    {
      each = each->next_thread;
    }
    return each;
  }

  template <class Predicate>
  static void collect_if(Predicate is_selected) noexcept
  {
    if (in_forked_child) // The lock may be held by a thread that the child does not have.
    {
      return;
    }
    node* selected = nullptr;
    {
      const std::lock_guard<spin_lock> guard{lock_};
      for (node** link = &first_; *link != nullptr;)
      {
        node* const each = *link;
        if (is_selected(each->recorded_by))
        {
          *link = std::exchange(each->next_thread, std::exchange(selected, each));
        }
        else
        {
          link = &each->next_thread;
        }
      }
    }
    while (selected != nullptr)
    {
      for (node* each = std::exchange(selected, selected->next_thread); each != nullptr;)
      {
        destroy_event(each->ctx, each->event);
        delete std::exchange(each, each->same_thread);
      }
    }
  }

  static inline spin_lock lock_;
  static inline node* first_ = nullptr;
};

CUDA_EVENTS_END_DETAIL
