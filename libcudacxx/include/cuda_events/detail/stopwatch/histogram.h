// The distribution of any number of durations, in a fixed amount of memory.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

// Each doubling of the value has 32 buckets of one width, so a bucket's middle is within 1/64 of all that is in it.
// Values below 64 have a bucket each. The buckets go up to the greatest value so far: 15 KiB at most.
class log_histogram
{
public:
  // Makes room for every value, so that add() cannot fail.
  void reserve()
  {
    buckets_.reserve(bucket_of(std::numeric_limits<std::int64_t>::max()) + 1);
  }

  // A negative value counts as 0.
  void add(std::int64_t value)
  {
    value                    = std::max<std::int64_t>(value, 0);
    const std::size_t bucket = bucket_of(value);
    if (CUDA_EVENTS_UNLIKELY(bucket >= buckets_.size()))
    {
      buckets_.resize(bucket + 1);
    }
    ++buckets_[bucket];
    min_ = count_++ == 0 ? value : std::min(min_, value);
    max_ = std::max(max_, value);
    if (__builtin_add_overflow(total_, value, &total_))
    {
      total_ = std::numeric_limits<std::int64_t>::max();
    }
  }

  void clear() noexcept
  {
    buckets_.clear();
    count_ = 0;
    total_ = min_ = max_ = 0;
  }

  // The least value that at least `share` of all are not above; 0 if there is none. `share` is from 0 to 1.
  [[nodiscard]] std::int64_t quantile(double share) const noexcept
  {
    // The product may round to just above a whole number, as 0.07 * 100 does.
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_) * (1 - 1e-15)));
    if (rank <= 1 || rank >= count_)
    {
      return rank <= 1 ? min_ : max_;
    }
    std::size_t bucket = 0;
    for (std::uint64_t seen = buckets_[0]; seen < rank; seen += buckets_[bucket])
    {
      ++bucket;
    }
    return std::clamp(middle_of(bucket), min_, max_);
  }

  [[nodiscard]] std::uint64_t count() const noexcept
  {
    return count_;
  }

  [[nodiscard]] std::int64_t total() const noexcept
  {
    return total_;
  }

private:
  static constexpr unsigned fine_bits       = 5;
  static constexpr std::size_t per_doubling = std::size_t{1} << fine_bits;

  static std::size_t bucket_of(std::int64_t value) noexcept
  {
    const auto bits      = static_cast<std::uint64_t>(value);
    const unsigned shift = 63U - static_cast<unsigned>(__builtin_clzll(bits | per_doubling)) - fine_bits;
    return (shift * per_doubling) + (bits >> shift);
  }

  static std::int64_t middle_of(std::size_t bucket) noexcept
  {
    const std::size_t shift   = std::max<std::size_t>(bucket / per_doubling, 1) - 1;
    const std::uint64_t least = (bucket - (shift * per_doubling)) << shift;
    return static_cast<std::int64_t>(least + ((std::uint64_t{1} << shift) / 2));
  }

  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  std::int64_t total_  = 0;
  std::int64_t min_    = 0;
  std::int64_t max_    = 0;
};

CUDA_EVENTS_END_DETAIL
