//! @file
//! GPU times of labelled regions in a running application.

#pragma once

#include <cuda_events/detail/driver/access.h>
#include <cuda_events/detail/stopwatch/stopwatch_state.h>
#include <cuda_events/detail/sync/deadline.h>
#include <cuda_events/stopwatch_report.h>

#include <functional>

CUDA_EVENTS_BEGIN_NAMESPACE

//! The limits that bound a `stopwatch`'s memory, and its share of a stream's launch queue. Regions beyond them are not
//! timed, and the report counts them.
struct stopwatch_options
{
  std::size_t max_labels  = 256; //!< The most distinct labels. Each takes up to 15 KiB.
  std::size_t max_pending = 4096; //!< The most regions that are open, or unfinished on the GPU. Each holds two events.
  //! The most of those on one stream. Each takes two places in the stream's launch queue, and a record blocks the host
  //! while that is full. There is no limit by default.
  std::size_t max_pending_per_stream = ~std::size_t{0};
};

//! Times regions of streams, from any thread and on any device, and keeps statistics for each label. Only `sync` waits
//! for a region to finish: finished ones are aggregated as later ones end. Like any launch, a region waits for room in
//! a full launch queue: see `stopwatch_options::max_pending_per_stream`. It is safe in and beside a stream capture.
class stopwatch
{
public:
  //! The part of a stream from `stopwatch::time` until this object ends or stops. It is move-only, and may outlive the
  //! stopwatch but not its stream. One on the per-thread stream fails if it ends on another thread.
  class region
  {
  public:
    //! Takes over the other's region, and leaves it stopped.
    region(region&& other) noexcept
        : state_(std::move(other.state_))
    {
      pending_.swap(other.pending_);
    }

    //! Stops this region, and takes over the other's.
    CUDA_EVENTS_ABI region& operator=(region&& other) noexcept
    {
      region taken{std::move(other)};
      state_.swap(taken.state_);
      pending_.swap(taken.pending_);
      return *this;
    }

    //! As `stop()`.
    CUDA_EVENTS_ABI ~region()
    {
      stop();
    }

    //! Ends the region, unless it has ended. A failure shows in the report, and in `stopwatch::sync`.
    CUDA_EVENTS_ABI void stop() noexcept
    {
      if (!pending_.empty())
      {
        state_->end(std::exchange(pending_, {}));
      }
    }

    //! Whether it is open and being timed.
    [[nodiscard]] explicit operator bool() const noexcept
    {
      return !pending_.empty();
    }

  private:
    friend class stopwatch;

    region(std::shared_ptr<detail::stopwatch_state> state, detail::region_list pending) noexcept
        : state_(std::move(state))
        , pending_(std::move(pending))
    {}

    std::shared_ptr<detail::stopwatch_state> state_;
    detail::region_list pending_;
  };

  //! A stopwatch with the default limits. It makes no CUDA call, so it may be a global.
  CUDA_EVENTS_ABI stopwatch()
      : stopwatch(stopwatch_options{})
  {}

  //! A stopwatch with those limits.
  //! @throws cuda::cuda_error if one is 0.
  CUDA_EVENTS_ABI explicit stopwatch(const stopwatch_options& options)
      : state_(std::make_shared<detail::stopwatch_state>(
          options.max_labels, options.max_pending, options.max_pending_per_stream))
  {
    refuse_zero(options.max_labels, "max_labels must be at least 1");
    refuse_zero(options.max_pending, "max_pending must be at least 1");
    refuse_zero(options.max_pending_per_stream, "max_pending_per_stream must be at least 1");
  }

  stopwatch(const stopwatch&)            = delete;
  stopwatch& operator=(const stopwatch&) = delete;

  //! Tells listeners of the regions that have finished, and abandons the rest. It does not wait.
  ~stopwatch()
  {
    if (!detail::in_forked_child) // There, the lock may be held by a thread that the child does not have.
    {
      state_->aggregate_then([](const detail::region_totals& /*totals*/) {});
    }
  }

  //! Begins a region on `stream`; `label` is copied. Regions may nest and overlap, and each counts in full. One that
  //! begins or ends while its stream is capturing is counted but not timed, and adds nothing to the graph.
  //! @throws cuda::cuda_error if the driver refuses the record, as it does once earlier work has failed.
  [[nodiscard]] CUDA_EVENTS_ABI region time(std::string_view label, ::cuda::stream_ref stream)
  {
    return {state_, state_->begin(label, stream.get())};
  }

  //! The statistics of all that has finished by now. It does not wait, and does not throw if work has failed.
  [[nodiscard]] stopwatch_report report() const
  {
    return state_->aggregate_then([](const detail::region_totals& totals) { return totals.report(); });
  }

  //! Like `report`, and in the same step starts afresh. Pending regions go to the next report, so none is lost.
  stopwatch_report reset()
  {
    return state_->aggregate_then([](detail::region_totals& totals) {
      stopwatch_report last = totals.report();
      totals.clear();
      return last;
    });
  }

  //! Blocks the host until every region that has ended so far has finished on the GPU and, unless a listener calls
  //! this, has reached the listeners. Open ones stay pending.
  //! @throws cuda::cuda_error if a region has failed since the last `sync`.
  CUDA_EVENTS_ABI void sync()
  {
    sync_polling([] {});
  }

private:
  friend struct detail::access;

  template <class Poll>
  CUDA_EVENTS_ABI void sync_polling(Poll poll)
  {
    const std::uint64_t ended = state_->ended();
    const auto done           = [&] {
      const bool aggregated = state_->has_aggregated(ended); // First, so that a failure among them is not missed.
      detail::check_regions(state_->aggregate_then(std::mem_fn(&detail::region_totals::take_failure)));
      return aggregated;
    };
    detail::poll_within(detail::limit_for(detail::no_timeout), done, poll);
  }

  CUDA_EVENTS_ABI static void refuse_zero(std::size_t limit, const char* cause)
  {
    if (limit == 0)
    {
      detail::refuse(cudaErrorInvalidValue, "create a stopwatch", cause);
    }
  }

  std::shared_ptr<detail::stopwatch_state> state_;
};

CUDA_EVENTS_END_NAMESPACE
