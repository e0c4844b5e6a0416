//! @file
//! A listener that keeps the entries that it receives.

#pragma once

#include <cuda_events/detail/sync/deadline.h>
#include <cuda_events/detail/trace/entry_log.h>
#include <cuda_events/detail/trace/record_timer.h>
#include <cuda_events/scoped_listener.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! What a `recorder` keeps.
struct recorder_options
{
  //! The most entries to keep; later ones are dropped and counted. A record or wait that is like an earlier one takes
  //! about 25 bytes, and any other entry about 140 and its label.
  std::size_t max_entries = 1'000'000;
  //! Whether to find `record_entry::reached`, at the cost of one more timed record each, which takes a place in the
  //! stream's launch queue. Captured records get none.
  bool gpu_times = false;
};

//! Keeps the entries of the whole process, in order, for as long as it lives. It is thread-safe.
class recorder
{
public:
  //! Starts listening, with the default options. It makes no CUDA call.
  CUDA_EVENTS_ABI recorder()
      : recorder(recorder_options{})
  {}

  //! Starts listening. It makes no CUDA call.
  CUDA_EVENTS_ABI explicit recorder(const recorder_options& options)
      : tracer_(detail::registry::instance())
      , options_(options)
      , timer_(options.gpu_times ? std::make_shared<detail::record_timer>(tracer_) : nullptr)
      , listener_(keeper{this})
  {}

  recorder(const recorder&)            = delete;
  recorder& operator=(const recorder&) = delete;

  //! Stops listening.
  ~recorder()
  {
    set_max_entries(0);
    clear(); // Another thread may still hold the timer, which must then have no entry to write to.
  }

  //! A copy of the entries so far. It never waits for the GPU, so records still pending have no GPU time: see `sync`.
  [[nodiscard]] std::vector<trace_entry> entries() const
  {
    const guard held{tracer_};
    if (timer_ != nullptr)
    {
      timer_->collect();
    }
    return entries_.unpack();
  }

  //! How many entries it holds.
  [[nodiscard]] std::size_t size() const noexcept
  {
    const guard held{tracer_};
    return entries_.size();
  }

  //! How many entries it has dropped, for its cap or for lack of memory.
  [[nodiscard]] std::size_t dropped() const noexcept
  {
    const guard held{tracer_};
    return received_ - entries_.size();
  }

  //! The cap on entries.
  [[nodiscard]] std::size_t max_entries() const noexcept
  {
    const guard held{tracer_};
    return options_.max_entries;
  }

  //! Changes the cap. Entries that it already holds stay, so 0 stops the recording.
  void set_max_entries(std::size_t max_entries) noexcept
  {
    const guard held{tracer_};
    options_.max_entries = max_entries;
  }

  //! Forgets the entries, and the count of dropped ones.
  void clear() noexcept
  {
    const guard held{tracer_};
    if (timer_ != nullptr)
    {
      timer_->clear();
    }
    entries_.clear();
    received_ = 0;
  }

  //! With `gpu_times`, blocks until each record so far has its time, or its work has failed.
  void sync() const
  {
    std::optional<std::uint64_t> issued;
    const auto done = [&] {
      const guard held{tracer_};
      issued = issued.value_or(timer_->issued());
      timer_->collect();
      return timer_->has_collected(*issued);
    };
    if (timer_ != nullptr)
    {
      detail::poll_within(detail::limit_for(detail::no_timeout), done, [] {});
    }
  }

private:
  using guard = std::lock_guard<detail::tracer>;

  struct keeper
  {
    recorder* self;

    CUDA_EVENTS_ABI void operator()(const trace_entry& entry) const
    {
      self->keep(entry);
    }
  };

  CUDA_EVENTS_ABI void keep(const trace_entry& entry)
  {
    ++received_;
    if (!entries_.has_room(options_.max_entries))
    {
      return;
    }
    if (timer_ != nullptr && std::holds_alternative<record_entry>(entry))
    {
      timer_->time(*std::get_if<record_entry>(&entries_.append_whole(entry)));
      return;
    }
    entries_.append(entry);
  }

  detail::tracer& tracer_;
  recorder_options options_;
  detail::entry_log entries_;
  std::size_t received_ = 0;
  std::shared_ptr<detail::record_timer> timer_; // Null without `gpu_times`.
  scoped_listener listener_; // Last, so that it receives nothing while the rest is not there.
};

CUDA_EVENTS_END_NAMESPACE
