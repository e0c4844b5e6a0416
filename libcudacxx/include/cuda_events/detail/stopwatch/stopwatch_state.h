// What a stopwatch and its open regions share: the pending spans, and the folding of those that have finished.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/pool/pool_state.h>
#include <cuda_events/detail/stopwatch/pending_region.h>

#include <list>
#include <map>

CUDA_EVENTS_BEGIN_DETAIL

// A span lives in a list node from first to last, so that ending and folding it allocate nothing and cannot fail.
using span_list = std::list<span>;

class watch_state
{
public:
  watch_state(std::size_t max_labels, std::size_t max_pending) noexcept
      : events_(max_pending > ~std::size_t{0} / 2 ? max_pending : 2 * max_pending)
      , ledger_(max_labels, max_pending)
  {}

  // The span of a new region, with its start recorded; none if the region is not to be timed.
  [[nodiscard]] CUDA_EVENTS_ABI span_list begin(std::string_view label, cudaStream_t stream)
  {
    constexpr const char* operation = "begin a stopwatch region";
    span made;
    made.stream = explicit_stream(stream, operation);
    made.thread = thread_of(made.stream);
    made.life   = life_of(context_of(stream, operation), operation);
    const quiet_context_scope scope{made.context_to_enter()};
    check(scope.outcome(), operation);
    if (CUDA_EVENTS_UNLIKELY(is_in_capture(made.stream)))
    {
      const guard held{lock_};
      ledger_.count_captured();
      return {};
    }
    admission admitted{*this, admit(label)};
    span_list one;
    if (admitted.account != nullptr)
    {
      made.account = admitted.account;
      made.start   = events_.borrow(made.life, cudaEventDefault);
      made.end     = events_.borrow(made.life, cudaEventDefault);
      span& begun  = one.emplace_back(std::move(made));
      if (tracer* const sink = active_tracer(); CUDA_EVENTS_UNLIKELY(sink != nullptr))
      {
        begun.prepare_entry(*sink, label);
      }
      check(driver::event_record(begun.start.get(), begun.stream), operation); // Last, to time the user's work alone.
      admitted.account = nullptr;
    }
    return one;
  }

  CUDA_EVENTS_ABI void end(span_list one) noexcept
  {
    span& ended    = one.front();
    result outcome = ended.record_end();
    const lane_key key{ended.life.id, ended.stream, ended.thread};
    fold_batch batch{*this};
    const guard held{lock_};
    const auto queue = [&] {
      span_list& lane = lanes_[key];
      ended.number    = ++ended_;
      lane.splice(lane.end(), one);
    };
    if (outcome.status == cudaSuccess && !survives(queue))
    {
      outcome = {cudaErrorMemoryAllocation, nullptr};
    }
    if (outcome.status == cudaErrorStreamCaptureUnsupported)
    {
      ledger_.withdraw(*ended.account);
      ledger_.count_captured();
    }
    else if (outcome.status != cudaSuccess)
    {
      ledger_.lose(*ended.account, outcome);
    }
    else if (ended_ >= fold_at_)
    {
      fold(batch, routine);
    }
  }

  // Folds all that has finished, and then calls `use(ledger)`, in one step.
  template <class Use>
  auto settle(Use use)
  {
    fold_batch batch{*this};
    const guard held{lock_};
    fold(batch, thorough);
    return use(ledger_);
  }

  // How many regions have ended so far.
  [[nodiscard]] std::uint64_t ended()
  {
    const guard held{lock_};
    return ended_;
  }

  // Whether the first `count` of those have been folded, and reported to the listeners.
  [[nodiscard]] bool has_folded(std::uint64_t count)
  {
    // A listener cannot wait for reports: they wait for it.
    auto* const sink          = static_cast<tracer*>(process_sink());
    const bool awaits_reports = sink != nullptr && sink->reporting_thread() != 0;
    const guard held{lock_};
    for (const fold_batch* batch = reporting_; awaits_reports && batch != nullptr; batch = batch->next)
    {
      if (batch->oldest <= count)
      {
        return false;
      }
    }
    return std::all_of(
      lanes_.begin(), lanes_.end(), [&](const auto& lane) { return lane.second.front().number > count; });
  }

private:
  using guard = std::lock_guard<std::mutex>;
  // Spans of one stream finish in order, so folding stops at the first that has not, and no stream holds up another.
  using lane_key = std::tuple<unique_id, cudaStream_t, ::pthread_t>;

  struct effort
  {
    std::size_t most_per_lane;
    bool look_for_failure;
  };

  static constexpr std::size_t batch_size = 32;
  static constexpr effort routine{4 * batch_size, false}; // Enough to catch up, yet no long pause.
  static constexpr effort thorough{~std::size_t{0}, true};

  // Finished spans that are to be traced. Make it before taking the lock: it reports them when it ends, and a listener
  // may call the stopwatch.
  struct fold_batch
  {
    watch_state& owner;
    span_list traced{};
    std::uint64_t oldest = ~std::uint64_t{0}; // The least number among them.
    fold_batch* next     = nullptr; // In `reporting_`.

    ~fold_batch()
    {
      if (CUDA_EVENTS_UNLIKELY(!traced.empty()))
      {
        owner.report(*this);
      }
    }
  };

  // Takes a region out of the books again if it fails to begin.
  struct admission
  {
    watch_state& owner;
    label_account* account;

    ~admission()
    {
      if (CUDA_EVENTS_UNLIKELY(account != nullptr))
      {
        const guard held{owner.lock_};
        owner.ledger_.withdraw(*account);
      }
    }
  };

  label_account* admit(std::string_view label)
  {
    fold_batch batch{*this};
    const guard held{lock_};
    if (CUDA_EVENTS_UNLIKELY(ledger_.is_full()))
    {
      fold(batch, routine);
    }
    return ledger_.admit(label);
  }

  void fold(fold_batch& batch, effort how) noexcept
  {
    if (!lanes_.empty())
    {
      const quiet_relaxed_scope relaxed;
      for (auto lane = lanes_.begin(); lane != lanes_.end();)
      {
        fold_lane(lane->second, batch, how);
        lane = lane->second.empty() ? lanes_.erase(lane) : std::next(lane);
      }
    }
    fold_at_ = ended_ + batch_size + lanes_.size(); // Each stream that is behind costs a call that finds nothing.
  }

  void fold_lane(span_list& lane, fold_batch& batch, effort how) noexcept
  {
    const bool is_lost = has_ended(lane.front().life);
    for (std::size_t folded = 0; folded < how.most_per_lane && !lane.empty(); ++folded)
    {
      span& oldest = lane.front();
      nanoseconds time{};
      const result outcome =
        is_lost ? result{cudaErrorContextIsDestroyed, nullptr} : oldest.read(time, how.look_for_failure);
      if (outcome.status == cudaErrorNotReady)
      {
        return;
      }
      if (outcome.status != cudaSuccess)
      {
        ledger_.lose(*oldest.account, outcome);
        lane.pop_front();
        continue;
      }
      ledger_.finish(*oldest.account, time);
      if (CUDA_EVENTS_UNLIKELY(oldest.entry != nullptr))
      {
        oldest.entry->duration = time;
        if (batch.traced.empty())
        {
          batch.next = std::exchange(reporting_, &batch);
        }
        batch.oldest = std::min(batch.oldest, oldest.number);
        batch.traced.splice(batch.traced.end(), lane, lane.begin());
        continue;
      }
      lane.pop_front();
    }
  }

  CUDA_EVENTS_COLD void report(fold_batch& batch) noexcept
  {
    // Not active_tracer(), which depends on the file: the file that began a region decided whether it is traced.
    tracer& sink = *installed_tracer();
    for (span& each : batch.traced)
    {
      {
        const quiet_relaxed_scope relaxed;
        each.entry->reached = sink.locate(each.life, each.start);
      }
      sink.report(std::move(*each.entry));
    }
    const guard held{lock_};
    fold_batch** link = &reporting_;
    while (*link != &batch)
    {
      link = &(*link)->next;
    }
    *link = batch.next;
  }

  shelves events_;
  std::mutex lock_;
  ledger ledger_;
  std::map<lane_key, span_list> lanes_; // None is empty.
  fold_batch* reporting_ = nullptr; // The batches that are folded and not yet reported.
  std::uint64_t ended_   = 0;
  std::uint64_t fold_at_ = batch_size;
};

CUDA_EVENTS_END_DETAIL
