// A stopwatch's labels with their statistics, and its counts of the regions that are pending or were not timed.

#pragma once

#include <cuda_events/stopwatch_statistics.h>

#include <memory>
#include <unordered_map>
#include <utility>

CUDA_EVENTS_BEGIN_DETAIL

struct label_totals
{
  std::string label;
  log_histogram times;
  std::size_t pending = 0;
};

// A result with a copy of the call's name, which may lie in a plugin that is unloaded before anybody asks.
class kept_result
{
public:
  kept_result() noexcept = default;

  explicit kept_result(result outcome) noexcept
      : status_(outcome.status)
  {
    std::string_view{outcome.call != nullptr ? outcome.call : ""}.copy(call_, sizeof call_ - 1);
  }

  [[nodiscard]] result get() const noexcept
  {
    return {status_, call_[0] != '\0' ? call_ : nullptr};
  }

private:
  cudaError_t status_ = cudaSuccess;
  char call_[44]      = {};
};

// It is not thread-safe.
class region_totals
{
public:
  region_totals(std::size_t max_labels, std::size_t max_pending) noexcept
      : max_labels_(max_labels)
      , max_pending_(max_pending)
  {}

  [[nodiscard]] std::size_t max_pending() const noexcept
  {
    return max_pending_;
  }

  [[nodiscard]] bool is_full() const noexcept
  {
    return counts_.pending >= max_pending_;
  }

  // Counts a new region as pending, until one of the four calls below; or as over a limit, and then returns null.
  [[nodiscard]] label_totals* count_begun(std::string_view label)
  {
    if (CUDA_EVENTS_UNLIKELY(is_full()))
    {
      count_over_max_pending();
      return nullptr;
    }
    const auto found    = labels_.find(label);
    label_totals* entry = CUDA_EVENTS_UNLIKELY(found == labels_.end()) ? add_label(label) : found->second.get();
    if (entry != nullptr)
    {
      ++entry->pending;
      ++counts_.pending;
    }
    return entry;
  }

  void count_finished(label_totals& entry, nanoseconds time) noexcept
  {
    drop_pending(entry);
    entry.times.add(time.count());
  }

  void count_failed(label_totals& entry, result failure) noexcept
  {
    drop_pending(entry);
    ++counts_.failed;
    unreported_ = unreported_.get().status == cudaSuccess ? kept_result{failure} : unreported_;
  }

  void drop_pending(label_totals& entry) noexcept
  {
    --entry.pending;
    --counts_.pending;
  }

  // For a pending region that has given up its place to another.
  void count_displaced(label_totals& entry) noexcept
  {
    drop_pending(entry);
    count_over_max_pending();
  }

  void count_over_max_pending() noexcept
  {
    ++counts_.over_max_pending;
  }

  void count_over_stream_limit() noexcept
  {
    ++counts_.over_max_pending_per_stream;
  }

  void count_captured() noexcept
  {
    ++counts_.captured;
  }

  // The first failure since the last call.
  [[nodiscard]] kept_result take_failure() noexcept
  {
    return std::exchange(unreported_, {});
  }

  [[nodiscard]] stopwatch_report report() const
  {
    stopwatch_report made = counts_;
    for (const auto& [label, entry] : labels_)
    {
      if (entry->times.count() != 0)
      {
        made.regions.push_back({entry->label, entry->times});
      }
    }
    std::sort(made.regions.begin(), made.regions.end(), [](const auto& left, const auto& right) {
      return left.total() != right.total() ? left.total() > right.total() : left.label() < right.label();
    });
    return made;
  }

  // Forgets everything but the pending regions.
  void clear() noexcept
  {
    for (auto each = labels_.begin(); each != labels_.end();)
    {
      each->second->times.clear();
      each = each->second->pending == 0 ? labels_.erase(each) : std::next(each);
    }
    counts_ = {{}, counts_.pending};
  }

private:
  CUDA_EVENTS_COLD label_totals* add_label(std::string_view label)
  {
    if (labels_.size() >= max_labels_)
    {
      ++counts_.over_max_labels;
      return nullptr;
    }
    auto entry   = std::make_unique<label_totals>();
    entry->label = label;
    entry->times.reserve();
    const std::string_view key = entry->label;
    return labels_.emplace(key, std::move(entry)).first->second.get();
  }

  std::size_t max_labels_;
  std::size_t max_pending_;
  std::unordered_map<std::string_view, std::unique_ptr<label_totals>> labels_; // A key views its entry's label.
  stopwatch_report counts_; // Without regions.
  kept_result unreported_;
};

CUDA_EVENTS_END_DETAIL
