// A stopwatch's pending regions, stream by stream: which have finished, and which gives way when there are too many.

#pragma once

#include <cuda_events/detail/stopwatch/pending_region.h>

#include <algorithm>
#include <list>
#include <map>

CUDA_EVENTS_BEGIN_DETAIL

// A region stays in one list node throughout, so that ending and aggregating it allocate nothing and cannot fail.
using region_list = std::list<pending_region>;

// The regions of a stream finish in order, so aggregation stops at its first unfinished one. No stream holds up
// another.
struct stream_queue
{
  region_list ended;
  std::size_t open      = 0;
  std::size_t displaced = 0; // The sum over `ended`.
  bool is_displaced     = false; // It has given up a place, and finished no region since.

  // How many regions have records in the stream's launch queue.
  [[nodiscard]] std::size_t size() const noexcept
  {
    return open + ended.size() + displaced;
  }

  // The lower, the further behind it is.
  [[nodiscard]] std::uint64_t oldest() const noexcept
  {
    return ended.empty() ? ~std::uint64_t{0} : ended.front().number;
  }
};

// Regions that are no longer pending. They are to be freed outside the lock, since destroying an event can block.
struct retired_regions
{
  region_list traced; // These have finished, and are still to be reported.
  region_list others;
};

// It is not thread-safe.
class region_queues
{
public:
  region_queues(region_totals& totals, std::size_t max_per_stream) noexcept
      : totals_(totals)
      , max_per_stream_(max_per_stream)
  {}

  // Counts the region as open, and sets its `totals` and `queue`, unless it is over a limit.
  void admit(pending_region& region, std::string_view label, retired_regions& retired)
  {
    stream_queue& queue = queues_[region.stream];
    ++queue.open; // Now, so that nothing erases the queue.
    admission place{*this, region.stream, &queue};
    if (CUDA_EVENTS_UNLIKELY(is_over_limit(queue) || totals_.is_full()) && !make_room(queue, retired))
    {
      queue.size() > max_per_stream_ ? totals_.count_over_stream_limit() : totals_.count_over_max_pending();
      return;
    }
    region.totals = totals_.count_begun(label);
    if (region.totals != nullptr)
    {
      region.queue = std::exchange(place.queue, nullptr);
    }
  }

  // Forgets an open region. The caller counts it.
  void withdraw(const stream_key& stream, stream_queue& queue) noexcept
  {
    if (--queue.open == 0 && queue.ended.empty())
    {
      queues_.erase(stream);
    }
  }

  // Takes the one region of that list, whose end has been recorded.
  void end(region_list& one, retired_regions& retired) noexcept
  {
    stream_queue& queue = *one.front().queue;
    one.front().number  = ++ended_;
    queue.ended.splice(queue.ended.end(), one);
    --queue.open;
    if (ended_ >= aggregate_at_)
    {
      aggregate(bounded_scan, retired);
    }
  }

  void aggregate_all(retired_regions& retired) noexcept
  {
    aggregate(full_scan, retired);
  }

  // How many regions have ended so far.
  [[nodiscard]] std::uint64_t ended() const noexcept
  {
    return ended_;
  }

  [[nodiscard]] bool has_aggregated(std::uint64_t count) const noexcept
  {
    return std::all_of(queues_.begin(), queues_.end(), [&](const auto& each) { return each.second.oldest() > count; });
  }

private:
  using queue_map = std::map<stream_key, stream_queue>;

  struct scan
  {
    std::size_t most_per_queue;
    bool look_for_failure;
  };

  // Withdraws a region that is refused, or whose label there is no memory for.
  struct admission
  {
    region_queues& owner;
    const stream_key& stream;
    stream_queue* queue;

    ~admission()
    {
      if (CUDA_EVENTS_UNLIKELY(queue != nullptr))
      {
        owner.withdraw(stream, *queue);
      }
    }
  };

  static constexpr std::size_t batch_size = 32;
  static constexpr scan bounded_scan{4 * batch_size, false}; // Enough to catch up, yet no long pause.
  static constexpr scan full_scan{~std::size_t{0}, true};
  static constexpr std::size_t most_visits = 8;

  // A stream that has given up a place gets none until it advances. So stuck streams neither trade places among
  // themselves, nor fill their launch queues with the records of displaced regions.
  [[nodiscard]] bool is_over_limit(const stream_queue& queue) const noexcept
  {
    return queue.is_displaced || queue.size() > std::min(max_per_stream_, totals_.max_pending());
  }

  // False if the region's own stream has too many. The stopwatch as a whole may still be full.
  CUDA_EVENTS_COLD bool make_room(stream_queue& own, retired_regions& retired) noexcept
  {
    const relaxed_capture_scope relaxed{std::nothrow};
    aggregate_queue(own, bounded_scan, retired);
    if (is_over_limit(own))
    {
      return false;
    }
    stream_queue* const behind = visit_others(own, retired);
    // Streams that are stuck must not keep every place from one that runs.
    if (totals_.is_full() && behind != nullptr && own.size() <= 1 + (totals_.max_pending() / 4))
    {
      displace(*behind, retired);
    }
    return true;
  }

  // The last region stays, to show when the stream has passed those that gave way.
  void displace(stream_queue& queue, retired_regions& retired) noexcept
  {
    const auto leaving = std::prev(queue.ended.end(), 2);
    queue.ended.back().displaced += 1 + leaving->displaced;
    ++queue.displaced;
    queue.is_displaced = true;
    totals_.count_displaced(*leaving->totals);
    retired.others.splice(retired.others.end(), queue.ended, leaving);
  }

  // Aggregates the next few queues in turn until there is room, so that the cost does not grow with their number. Gives
  // the one that is furthest behind `own`, of those that would keep a region to show their progress by.
  stream_queue* visit_others(const stream_queue& own, retired_regions& retired) noexcept
  {
    stream_queue* behind = nullptr;
    auto next            = queues_.upper_bound(visited_);
    for (std::size_t left = std::min(most_visits, queues_.size()); left != 0 && totals_.is_full(); --left)
    {
      next                = next == queues_.end() ? queues_.begin() : next;
      visited_            = next->first;
      stream_queue& queue = next->second;
      if (&queue != &own)
      {
        aggregate_queue(queue, bounded_scan, retired);
        behind =
          queue.ended.size() > 1 && queue.oldest() < (behind != nullptr ? *behind : own).oldest() ? &queue : behind;
      }
      next = erase_if_empty(next);
    }
    return behind;
  }

  // Gives the next.
  queue_map::iterator erase_if_empty(queue_map::iterator queue) noexcept
  {
    return queue->second.size() == 0 ? queues_.erase(queue) : std::next(queue);
  }

  void aggregate(scan how, retired_regions& retired) noexcept
  {
    if (!queues_.empty())
    {
      const relaxed_capture_scope relaxed{std::nothrow};
      for (auto queue = queues_.begin(); queue != queues_.end(); queue = erase_if_empty(queue))
      {
        aggregate_queue(queue->second, how, retired);
      }
    }
    aggregate_at_ = ended_ + batch_size + queues_.size(); // Each stream that is behind costs a call that finds nothing.
  }

  void aggregate_queue(stream_queue& queue, scan how, retired_regions& retired) noexcept
  {
    const bool is_lost = !queue.ended.empty() && is_destroyed(queue.ended.front().ctx);
    for (std::size_t taken = 0; taken < how.most_per_queue && !queue.ended.empty(); ++taken)
    {
      pending_region& oldest = queue.ended.front();
      nanoseconds time{};
      const result outcome =
        is_lost ? result{cudaErrorContextIsDestroyed, nullptr} : oldest.read(time, how.look_for_failure);
      if (outcome.status == cudaErrorNotReady)
      {
        return;
      }
      region_list* to = &retired.others;
      if (outcome.status != cudaSuccess)
      {
        totals_.count_failed(*oldest.totals, outcome);
      }
      else
      {
        totals_.count_finished(*oldest.totals, time);
        if (CUDA_EVENTS_UNLIKELY(oldest.entry != nullptr))
        {
          oldest.entry->duration = time;
          to                     = &retired.traced;
        }
      }
      to->splice(to->end(), queue.ended, queue.ended.begin());
      queue.displaced -= oldest.displaced;
      queue.is_displaced = false;
    }
  }

  region_totals& totals_;
  std::size_t max_per_stream_;
  queue_map queues_; // None is empty.
  stream_key visited_; // By visit_others(), last.
  std::uint64_t ended_        = 0;
  std::uint64_t aggregate_at_ = batch_size;
};

CUDA_EVENTS_END_DETAIL
