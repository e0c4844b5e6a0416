// What a stopwatch and its open regions share: the pending regions, and the aggregation of finished ones.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/pool/pool_state.h>
#include <cuda_events/detail/stopwatch/pending_region.h>
#include <cuda_events/detail/trace/event_locator.h>

#include <list>
#include <map>

CUDA_EVENTS_BEGIN_DETAIL

// A region stays in one list node throughout, so that ending and aggregating it allocate nothing and cannot fail.
using region_list = std::list<pending_region>;

class stopwatch_state
{
public:
  stopwatch_state(std::size_t max_labels, std::size_t max_pending) noexcept
      : events_(max_pending > ~std::size_t{0} / 2 ? max_pending : 2 * max_pending)
      , totals_(max_labels, max_pending)
  {}

  // A list of the new region, with its start recorded; an empty one if the region is not to be timed.
  [[nodiscard]] CUDA_EVENTS_ABI region_list begin(std::string_view label, cudaStream_t stream)
  {
    constexpr const char* operation = "begin a stopwatch region";
    pending_region made;
    made.stream = explicit_stream(stream, operation);
    made.thread = thread_of(made.stream);
    made.ctx    = identify_context(context_of(stream, operation), operation);
    const context_scope scope{made.context_to_enter(), std::nothrow};
    check_status(scope.outcome(), operation);
    if (CUDA_EVENTS_UNLIKELY(is_in_capture(made.stream)))
    {
      const guard held{lock_};
      totals_.count_captured();
      return {};
    }
    pending_guard counted{*this, count_begun(label)};
    region_list one;
    if (counted.totals != nullptr)
    {
      made.totals           = counted.totals;
      made.start            = events_.lease(made.ctx, cudaEventDefault);
      made.end              = events_.lease(made.ctx, cudaEventDefault);
      pending_region& begun = one.emplace_back(std::move(made));
      if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
      {
        begun.prepare_entry(*sink, label);
      }
      check_status(driver::event_record(begun.start.get(), begun.stream),
                   operation); // Last, to time the user's work alone.
      counted.totals = nullptr;
    }
    return one;
  }

  CUDA_EVENTS_ABI void end(region_list one) noexcept
  {
    pending_region& ended = one.front();
    result outcome        = ended.record_end();
    const queue_key key{ended.ctx.id, ended.stream, ended.thread};
    report_batch batch{*this};
    const guard held{lock_};
    const auto enqueue = [&] {
      region_list& queue = queues_[key];
      ended.number       = ++ended_;
      queue.splice(queue.end(), one);
    };
    if (outcome.status == cudaSuccess && !succeeds(enqueue))
    {
      outcome = {cudaErrorMemoryAllocation, nullptr};
    }
    if (outcome.status == cudaErrorStreamCaptureUnsupported)
    {
      totals_.drop_pending(*ended.totals);
      totals_.count_captured();
    }
    else if (outcome.status != cudaSuccess)
    {
      totals_.count_failed(*ended.totals, outcome);
    }
    else if (ended_ >= aggregate_at_)
    {
      aggregate(batch, bounded_scan);
    }
  }

  // Aggregates all that has finished, and then calls `use(totals)`, in one step.
  template <class Use>
  auto aggregate_then(Use use)
  {
    report_batch batch{*this};
    const guard held{lock_};
    aggregate(batch, full_scan);
    return use(totals_);
  }

  // How many regions have ended so far.
  [[nodiscard]] std::uint64_t ended()
  {
    const guard held{lock_};
    return ended_;
  }

  // Whether the first `count` of those have been aggregated, and reported to the listeners.
  [[nodiscard]] bool has_aggregated(std::uint64_t count)
  {
    // A listener cannot wait for reports: they wait for it.
    auto* const sink          = static_cast<tracer*>(process_sink());
    const bool awaits_reports = sink != nullptr && sink->reporting_thread() != 0;
    const guard held{lock_};
    for (const report_batch* batch = reporting_; awaits_reports && batch != nullptr; batch = batch->next)
    {
      if (batch->oldest <= count)
      {
        return false;
      }
    }
    return std::all_of(
      queues_.begin(), queues_.end(), [&](const auto& queue) { return queue.second.front().number > count; });
  }

private:
  using guard = std::lock_guard<std::mutex>;
  // The regions of a stream finish in order, so each stream has a queue, and aggregation stops at its first unfinished
  // region. No stream holds up another.
  using queue_key = std::tuple<unique_id, cudaStream_t, ::pthread_t>;

  struct scan
  {
    std::size_t most_per_queue;
    bool look_for_failure;
  };

  static constexpr std::size_t batch_size = 32;
  static constexpr scan bounded_scan{4 * batch_size, false}; // Enough to catch up, yet no long pause.
  static constexpr scan full_scan{~std::size_t{0}, true};

  // Finished regions that are to be traced. Make it before taking the lock: it reports them when it ends, and a
  // listener may call the stopwatch.
  struct report_batch
  {
    stopwatch_state& owner;
    region_list traced{};
    std::uint64_t oldest = ~std::uint64_t{0}; // The least number among them.
    report_batch* next   = nullptr; // In `reporting_`.

    ~report_batch()
    {
      if (CUDA_EVENTS_UNLIKELY(!traced.empty()))
      {
        owner.report(*this);
      }
    }
  };

  // Stops counting a region as pending if it fails to begin.
  struct pending_guard
  {
    stopwatch_state& owner;
    label_totals* totals;

    ~pending_guard()
    {
      if (CUDA_EVENTS_UNLIKELY(totals != nullptr))
      {
        const guard held{owner.lock_};
        owner.totals_.drop_pending(*totals);
      }
    }
  };

  label_totals* count_begun(std::string_view label)
  {
    report_batch batch{*this};
    const guard held{lock_};
    if (CUDA_EVENTS_UNLIKELY(totals_.is_full()))
    {
      aggregate(batch, bounded_scan);
    }
    return totals_.count_begun(label);
  }

  void aggregate(report_batch& batch, scan how) noexcept
  {
    if (!queues_.empty())
    {
      const relaxed_capture_scope relaxed{std::nothrow};
      for (auto queue = queues_.begin(); queue != queues_.end();)
      {
        aggregate_queue(queue->second, batch, how);
        queue = queue->second.empty() ? queues_.erase(queue) : std::next(queue);
      }
    }
    aggregate_at_ = ended_ + batch_size + queues_.size(); // Each stream that is behind costs a call that finds nothing.
  }

  void aggregate_queue(region_list& queue, report_batch& batch, scan how) noexcept
  {
    const bool is_lost = is_destroyed(queue.front().ctx);
    for (std::size_t taken = 0; taken < how.most_per_queue && !queue.empty(); ++taken)
    {
      pending_region& oldest = queue.front();
      nanoseconds time{};
      const result outcome =
        is_lost ? result{cudaErrorContextIsDestroyed, nullptr} : oldest.read(time, how.look_for_failure);
      if (outcome.status == cudaErrorNotReady)
      {
        return;
      }
      if (outcome.status != cudaSuccess)
      {
        totals_.count_failed(*oldest.totals, outcome);
        queue.pop_front();
        continue;
      }
      totals_.count_finished(*oldest.totals, time);
      if (CUDA_EVENTS_UNLIKELY(oldest.entry != nullptr))
      {
        oldest.entry->duration = time;
        if (batch.traced.empty())
        {
          batch.next = std::exchange(reporting_, &batch);
        }
        batch.oldest = std::min(batch.oldest, oldest.number);
        batch.traced.splice(batch.traced.end(), queue, queue.begin());
        continue;
      }
      queue.pop_front();
    }
  }

  CUDA_EVENTS_COLD void report(report_batch& batch) noexcept
  {
    // Not active_tracer(), which depends on the translation unit: the one that began a region chose to trace it.
    tracer& sink = *installed_tracer();
    event_locator locator;
    for (pending_region& each : batch.traced)
    {
      {
        const relaxed_capture_scope relaxed{std::nothrow};
        each.entry->reached = locator.locate(sink, each.ctx, each.start);
      }
      sink.report(std::move(*each.entry));
    }
    const guard held{lock_};
    report_batch** link = &reporting_;
    while (*link != &batch)
    {
      link = &(*link)->next;
    }
    *link = batch.next;
  }

  pool_state events_;
  std::mutex lock_;
  region_totals totals_;
  std::map<queue_key, region_list> queues_; // None is empty.
  report_batch* reporting_    = nullptr; // The batches that are aggregated and not yet reported.
  std::uint64_t ended_        = 0;
  std::uint64_t aggregate_at_ = batch_size;
};

CUDA_EVENTS_END_DETAIL
