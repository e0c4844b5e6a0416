// What a stopwatch and its open regions share, under one lock, and the reporting of finished regions to listeners.

#pragma once

#include <cuda_events/detail/driver/event_context.h>
#include <cuda_events/detail/pool/pool_state.h>
#include <cuda_events/detail/stopwatch/region_queues.h>
#include <cuda_events/detail/trace/tracer.h>

CUDA_EVENTS_BEGIN_DETAIL

// Under the lock it only asks about events and contexts, which never blocks.
class stopwatch_state
{
public:
  stopwatch_state(std::size_t max_labels, std::size_t max_pending, std::size_t max_per_stream) noexcept
      : events_(max_pending > ~std::size_t{0} / 2 ? max_pending : 2 * max_pending)
      , totals_(max_labels, max_pending)
      , queues_(totals_, max_per_stream)
  {}

  // A list of the new region, with its start recorded; an empty one if the region is not to be timed.
  [[nodiscard]] CUDA_EVENTS_ABI region_list begin(std::string_view label, cudaStream_t stream)
  {
    constexpr const char* operation = "begin a stopwatch region";
    region_list one(1);
    pending_region& made = one.front();
    context own          = context_of(stream, operation);
    made.ctx             = event_context_of(stream, own, operation);
    made.stream          = {made.ctx.id, is_created(stream) ? nullptr : own, explicit_stream(stream, operation)};
    const context_scope scope{made.stream.to_enter, std::nothrow};
    check_status(scope.outcome(), operation);
    if (CUDA_EVENTS_UNLIKELY(is_in_capture(made.stream.handle)))
    {
      const guard held{lock_};
      totals_.count_captured();
      return {};
    }
    check_status(ask_per_thread_id(made.stream.handle, made.stream.per_thread_id), operation);
    if (!admit(made, label))
    {
      return {};
    }
    pending_guard counted{*this, &made};
    made.start = events_.lease(made.ctx, cudaEventDefault);
    made.end   = events_.lease(made.ctx, cudaEventDefault);
    if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
    {
      made.prepare_entry(*sink, label);
    }
    // Last, to time the user's work alone.
    check_status(driver::event_record(made.start.get(), made.stream.handle), operation);
    counted.region = nullptr;
    return one;
  }

  CUDA_EVENTS_ABI void end(region_list one) noexcept
  {
    pending_region& ended = one.front();
    const result outcome  = ended.record_end();
    step locked{*this};
    if (outcome.status == cudaSuccess)
    {
      queues_.end(one, locked.retired);
      return;
    }
    queues_.withdraw(ended.stream, *ended.queue);
    if (outcome.status == cudaErrorStreamCaptureUnsupported)
    {
      totals_.drop_pending(*ended.totals);
      totals_.count_captured();
    }
    else
    {
      totals_.count_failed(*ended.totals, outcome);
    }
  }

  // Aggregates all that has finished, and then calls `use(totals)`, in one step.
  template <class Use>
  auto aggregate_then(Use use)
  {
    step locked{*this};
    queues_.aggregate_all(locked.retired);
    return use(totals_);
  }

  // How many regions have ended so far.
  [[nodiscard]] std::uint64_t ended()
  {
    const guard held{lock_};
    return queues_.ended();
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
    return queues_.has_aggregated(count);
  }

private:
  using guard = std::lock_guard<std::mutex>;

  // Regions that are aggregated and not yet reported.
  struct report_batch
  {
    std::uint64_t oldest; // The least number among them.
    report_batch* next;
  };

  // Holds the lock. It reports and frees the regions that were retired meanwhile only after that, since a listener may
  // call the stopwatch.
  class step
  {
  public:
    explicit step(stopwatch_state& owner)
        : owner_(owner)
        , held_(owner.lock_)
    {}

    step(const step&)            = delete;
    step& operator=(const step&) = delete;

    ~step()
    {
      if (CUDA_EVENTS_UNLIKELY(!retired.traced.empty()))
      {
        owner_.report(retired.traced, held_);
      }
    }

    retired_regions retired;

  private:
    stopwatch_state& owner_;
    std::unique_lock<std::mutex> held_;
  };

  // Stops counting a region as pending if it fails to begin.
  struct pending_guard
  {
    stopwatch_state& owner;
    pending_region* region;

    ~pending_guard()
    {
      if (CUDA_EVENTS_UNLIKELY(region != nullptr))
      {
        const guard held{owner.lock_};
        owner.queues_.withdraw(region->stream, *region->queue);
        owner.totals_.drop_pending(*region->totals);
      }
    }
  };

  bool admit(pending_region& region, std::string_view label)
  {
    step locked{*this};
    queues_.admit(region, label, locked.retired);
    return region.queue != nullptr;
  }

  // Lets go of the lock meanwhile.
  CUDA_EVENTS_COLD void report(region_list& traced, std::unique_lock<std::mutex>& held) noexcept
  {
    report_batch batch{~std::uint64_t{0}, reporting_};
    for (const pending_region& each : traced)
    {
      batch.oldest = std::min(batch.oldest, each.number);
    }
    reporting_ = &batch;
    held.unlock();
    // Not active_tracer(), which depends on the translation unit: the one that began a region chose to trace it.
    tracer& sink = *installed_tracer();
    for (pending_region& each : traced)
    {
      {
        const relaxed_capture_scope relaxed{std::nothrow};
        each.entry->reached = sink.locate(each.ctx, each.start);
      }
      sink.report(std::move(*each.entry));
    }
    held.lock();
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
  region_queues queues_;
  report_batch* reporting_ = nullptr;
};

CUDA_EVENTS_END_DETAIL
