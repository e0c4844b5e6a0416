// A stopwatch's books: its labels, their statistics, and where every region has gone.

#pragma once

#include <cuda_events/stopwatch_report.h>

#include <memory>
#include <unordered_map>

CUDA_EVENTS_BEGIN_DETAIL

struct label_account
{
  std::string label;
  log_histogram times;
  std::size_t pending = 0;
};

// It is not thread-safe.
class ledger
{
public:
  ledger(std::size_t max_labels, std::size_t max_pending) noexcept
      : max_labels_(max_labels)
      , max_pending_(max_pending)
  {}

  [[nodiscard]] bool is_full() const noexcept
  {
    return counts_.pending >= max_pending_;
  }

  // Counts a new region: as pending, until one of the three calls below, or else as over a limit, which gives null.
  [[nodiscard]] label_account* admit(std::string_view label)
  {
    if (CUDA_EVENTS_UNLIKELY(is_full()))
    {
      ++counts_.over_max_pending;
      return nullptr;
    }
    const auto found       = accounts_.find(label);
    label_account* account = CUDA_EVENTS_UNLIKELY(found == accounts_.end()) ? open(label) : found->second.get();
    if (account != nullptr)
    {
      ++account->pending;
      ++counts_.pending;
    }
    return account;
  }

  void finish(label_account& account, nanoseconds time) noexcept
  {
    withdraw(account);
    account.times.add(time.count());
  }

  void lose(label_account& account, result failure) noexcept
  {
    withdraw(account);
    ++counts_.failed;
    unreported_ = unreported_.status == cudaSuccess ? failure : unreported_;
  }

  void withdraw(label_account& account) noexcept
  {
    --account.pending;
    --counts_.pending;
  }

  void count_captured() noexcept
  {
    ++counts_.captured;
  }

  // The first failure since the last call.
  [[nodiscard]] result take_failure() noexcept
  {
    return std::exchange(unreported_, result{cudaSuccess, nullptr});
  }

  [[nodiscard]] stopwatch_report report() const
  {
    stopwatch_report made = counts_;
    for (const auto& [label, account] : accounts_)
    {
      if (account->times.count() != 0)
      {
        made.regions.push_back({account->label, account->times});
      }
    }
    std::sort(made.regions.begin(), made.regions.end(), [](const auto& left, const auto& right) {
      return left.total() != right.total() ? left.total() > right.total() : left.label() < right.label();
    });
    return made;
  }

  // Starts afresh, but for the pending regions.
  void clear() noexcept
  {
    for (auto each = accounts_.begin(); each != accounts_.end();)
    {
      each->second->times.clear();
      each = each->second->pending == 0 ? accounts_.erase(each) : std::next(each);
    }
    counts_ = {{}, counts_.pending};
  }

private:
  CUDA_EVENTS_COLD label_account* open(std::string_view label)
  {
    if (accounts_.size() >= max_labels_)
    {
      ++counts_.over_max_labels;
      return nullptr;
    }
    auto account   = std::make_unique<label_account>();
    account->label = label;
    account->times.reserve();
    const std::string_view key = account->label;
    return accounts_.emplace(key, std::move(account)).first->second.get();
  }

  std::size_t max_labels_;
  std::size_t max_pending_;
  std::unordered_map<std::string_view, std::unique_ptr<label_account>> accounts_; // A key views its account's label.
  stopwatch_report counts_; // Without regions.
  result unreported_{cudaSuccess, nullptr};
};

CUDA_EVENTS_END_DETAIL
