// The process's one tracer: turns calls into entries, and hands them to the listeners.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/driver/residency.h>
#include <cuda_events/detail/driver/thread_id.h>
#include <cuda_events/detail/trace/after_unlock.h>
#include <cuda_events/detail/trace/reentrant_lock.h>
#include <cuda_events/detail/trace/stream_names.h>
#include <cuda_events/detail/trace/time_base.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include <pthread.h>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_FUNCTIONS

// One lock covers ids, bindings and delivery. So all listeners receive the same order, in which a record comes before
// its waits, and none needs a lock of its own. An entry for which there is no memory is lost, and the traced call goes
// on.
class registry final : public tracer
{
public:
  // It is never destroyed: threads may still be tracing at exit.
  static tracer& instance()
  {
    tracer* const known = installed_tracer();
    return known != nullptr ? *known : static_cast<tracer&>(install());
  }

  void created(const void* key) noexcept override
  {
    const guard held{*this};
    latest_.erase(key);
    streams_.forget(key);
  }

  void recorded(const void* key, cudaStream_t stream, std::string_view label) noexcept override
  {
    recorded_at(key, trace_place{stream}, label);
  }

  void recorded_at(const void* key, const trace_place& place, std::string_view label) noexcept override
  {
    const host_time now = host_time::clock::now();
    const stream_query queried{place};
    const guard held{*this};
    const bool reported = if_listening([&] {
      auto& entry    = *std::get_if<record_entry>(&record_);
      entry.captured = fill_place(entry, place, queried);
      entry.event_id = latest_[key] = ++last_record_;
      entry.time                    = now;
      entry.label.clear();
      if (!label.empty())
      {
        entry.label.append(label);
      }
      deliver(record_);
    });
    if (!reported)
    {
      latest_.erase(key); // Later waits are not for the record before this one.
    }
  }

  std::uint64_t latest_record(const void* key) noexcept override
  {
    const guard held{*this};
    const auto found = latest_.find(key);
    return found != latest_.end() ? found->second : 0;
  }

  void waited(const wait_note& note) noexcept override
  {
    waited_at(note, trace_place{note.stream});
  }

  void waited_at(const wait_note& note, const trace_place& place) noexcept override
  {
    const stream_query queried{place};
    const host_time end = queried.key == nullptr || note.blocked ? host_time::clock::now() : note.begin;
    const guard held{*this};
    if_listening([&] {
      auto& entry          = *std::get_if<wait_entry>(&wait_);
      entry.captured       = fill_place(entry, place, queried);
      entry.event_id       = note.record_id;
      entry.completed      = note.completed;
      entry.never_recorded = note.subject.never_recorded;
      entry.host_signalled = note.subject.host_signalled;
      entry.asynchronous   = note.asynchronous;
      entry.time           = note.begin;
      entry.end            = end;
      deliver(wait_);
    });
  }

  void submitted(graph_submit_entry entry,
                 const trace_place& place,
                 const std::vector<cudaEvent_t>& recorded) noexcept override
  {
    entry.time = host_time::clock::now();
    const stream_query queried{place};
    const guard held{*this};
    const bool reported = if_listening([&] {
      fill_place(entry, place, queried);
      entry.event_id = recorded.empty() ? 0 : ++last_record_;
      for (cudaEvent_t event : recorded)
      {
        latest_[event] = entry.event_id;
      }
      deliver(entry);
    });
    for (std::size_t index = 0; !reported && index < recorded.size(); ++index)
    {
      latest_.erase(recorded[index]);
    }
  }

  void report(trace_entry&& entry) noexcept override
  {
    const auto stamp = [](auto& one) {
      if (one.thread == 0)
      {
        one.thread = thread_id();
        one.time   = host_time::clock::now();
      }
    };
    const guard held{*this};
    if (running_ != nullptr && std::holds_alternative<region_entry>(entry))
    {
      // A listener has made a stopwatch aggregate a region, which is not the listener's own.
      succeeds([&] { postponed_.push_back(std::move(entry)); });
      return;
    }
    if_listening([&] {
      std::visit(stamp, entry);
      deliver(entry);
    });
  }

  stream_facts identify(const trace_place& place) noexcept override
  {
    const stream_query queried{place};
    stream_facts facts;
    const guard held{*this};
    succeeds([&] { facts = streams_.identify(place, queried); });
    return facts;
  }

  gpu_time locate(context_identity ctx, lease_state& event) noexcept override
  {
    gpu_time time;
    const guard held{*this};
    succeeds([&] {
      if (!listeners_.empty())
      {
        const auto [base, is_new] = time_bases_.try_emplace(ctx.id, last_time_base_ + 1, ctx);
        last_time_base_ += is_new ? 1 : 0;
        time = base->second.locate(*this, event);
      }
    });
    return time;
  }

  int reporting_thread() noexcept override
  {
    const guard held{*this};
    return running_ == nullptr ? thread_id() : 0;
  }

  void add(trace_listener* listener) override
  {
    std::unique_ptr<trace_listener> owned{listener};
    const guard held{*this};
    listeners_.push_back(std::move(owned));
    __atomic_store_n(&cuda_events_trace_v1.active, static_cast<trace_sink*>(this), __ATOMIC_RELEASE);
  }

  void remove(trace_listener* listener) noexcept override
  {
    std::unique_ptr<trace_listener> removed; // Its destructor is the user's code, and runs after the lock is released.
    const guard held{*this};
    const auto slot =
      std::find_if(listeners_.begin(), listeners_.end(), [&](const auto& each) { return each.get() == listener; });
    (listener == running_ ? removed_itself_ : removed) = std::move(*slot);
    has_gaps_                                          = true;
    if (running_ == nullptr)
    {
      close_gaps();
    }
  }

  void lock() noexcept override
  {
    lock_.lock();
  }

  void unlock() noexcept override
  {
    if (CUDA_EVENTS_UNLIKELY(follow_ups_ != nullptr && lock_.is_outermost()))
    {
      unlock_and_follow_up();
      return;
    }
    lock_.unlock();
  }

  void defer(follow_up* work) noexcept override
  {
    work->next = std::exchange(follow_ups_, work);
  }

private:
  using guard = std::lock_guard<registry>;

  static int& cached_thread_id() noexcept
  {
    static thread_local int id = 0;
    return id;
  }

  static int thread_id() noexcept
  {
    int& id = cached_thread_id();
    if (CUDA_EVENTS_UNLIKELY(id == 0))
    {
      id = current_thread_id();
    }
    return id;
  }

  CUDA_EVENTS_COLD static trace_sink& install()
  {
    auto made         = std::make_unique<registry>();
    trace_sink* known = nullptr;
    if (!__atomic_compare_exchange_n(
          &cuda_events_trace_v1.instance, &known, made.get(), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    {
      return *known;
    }
    keep_loaded();
    // A child must not inherit the lock from a thread that it does not have.
    ::pthread_atfork([] { instance().lock(); },
                     [] { instance().unlock(); },
                     [] {
                       cached_thread_id() = 0;
                       instance().unlock();
                     });
    return *made.release();
  }

  // Runs `work` unless nobody listens any more, or the call comes from a listener, which would never end.
  template <class Work>
  bool if_listening(Work work) noexcept
  {
    return !listeners_.empty() && running_ == nullptr && succeeds(work);
  }

  // Returns whether the stream is capturing.
  template <class Entry>
  bool fill_place(Entry& entry, const trace_place& place, const stream_query& queried)
  {
    const stream_facts facts = streams_.identify(place, queried);
    entry.device             = facts.device;
    entry.stream             = place.stream;
    entry.stream_id          = facts.id;
    entry.thread             = thread_id();
    return facts.capturing;
  }

  void deliver(const trace_entry& entry) noexcept
  {
    call_listeners(entry);
    while (CUDA_EVENTS_UNLIKELY(!postponed_.empty()))
    {
      for (const trace_entry& each : std::exchange(postponed_, {}))
      {
        call_listeners(each);
      }
    }
  }

  void call_listeners(const trace_entry& entry) noexcept
  {
    // By index, since a listener may add others, which start with the next entry, and remove any.
    const std::size_t count = listeners_.size();
    for (std::size_t index = 0; index < count; ++index)
    {
      if (listeners_[index] != nullptr)
      {
        running_ = listeners_[index].get();
        running_->receive(entry);
        removed_itself_.reset();
      }
    }
    running_ = nullptr;
    if (CUDA_EVENTS_UNLIKELY(has_gaps_))
    {
      close_gaps();
    }
  }

  CUDA_EVENTS_COLD void unlock_and_follow_up() noexcept
  {
    follow_up* due = std::exchange(follow_ups_, nullptr);
    lock_.unlock();
    while (due != nullptr)
    {
      const std::unique_ptr<follow_up> each{std::exchange(due, due->next)};
      each->run();
    }
  }

  CUDA_EVENTS_COLD void close_gaps() noexcept
  {
    has_gaps_ = false;
    listeners_.erase(std::remove(listeners_.begin(), listeners_.end(), nullptr), listeners_.end());
    if (listeners_.empty())
    {
      // What happens from now on goes unseen, so nothing that we know will hold later.
      __atomic_store_n(&cuda_events_trace_v1.active, static_cast<trace_sink*>(nullptr), __ATOMIC_RELEASE);
      latest_.clear();
      streams_.retire();
      destroy_after_unlock(*this, std::exchange(time_bases_, {}));
    }
  }

  reentrant_lock lock_;
  follow_up* follow_ups_ = nullptr;
  std::vector<std::unique_ptr<trace_listener>> listeners_;
  trace_listener* running_ = nullptr;
  std::unique_ptr<trace_listener> removed_itself_; // One that has removed itself, until it returns.
  bool has_gaps_ = false;
  std::vector<trace_entry> postponed_;
  // Filled in afresh for each delivery, which costs less than making an entry and its label.
  trace_entry record_{record_entry{}};
  trace_entry wait_{wait_entry{}};

  std::unordered_map<const void*, std::uint64_t> latest_;
  std::uint64_t last_record_ = 0;
  stream_names streams_;
  std::unordered_map<unique_id, time_base> time_bases_;
  std::uint64_t last_time_base_ = 0;
};

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
