// Statistics of samples. They assume no distribution, since timings are skewed and come in steps of the GPU's clock.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

CUDA_EVENTS_BEGIN_DETAIL

using series = std::vector<double>;

inline series sorted(series values)
{
  std::sort(values.begin(), values.end());
  return values;
}

// Linear between the nearest ranks, as NumPy's default is. 0 for no samples.
inline double quantile(const series& ascending, double fraction) noexcept
{
  if (ascending.empty())
  {
    return 0;
  }
  const double rank       = fraction * static_cast<double>(ascending.size() - 1);
  const auto below        = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, ascending.size() - 1);
  return ascending[below] + ((rank - static_cast<double>(below)) * (ascending[above] - ascending[below]));
}

inline double median(const series& ascending) noexcept
{
  return quantile(ascending, 0.5);
}

inline double interquartile_range(const series& ascending) noexcept
{
  return quantile(ascending, 0.75) - quantile(ascending, 0.25);
}

// 0 for no samples.
inline double mean(const series& values) noexcept
{
  return values.empty() ? 0 : std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// The mean of the middle half.
inline double interquartile_mean(const series& ascending)
{
  const auto quarter = static_cast<std::ptrdiff_t>(ascending.size() / 4);
  return mean({ascending.begin() + quarter, ascending.end() - quarter});
}

struct bounds
{
  double low        = 0;
  double high       = 0;
  double confidence = 0; // Below the one asked for only if the samples are too few for it.

  [[nodiscard]] double half_width() const noexcept
  {
    return (high - low) / 2;
  }
};

struct estimate
{
  double value = 1;
  bounds known;
};

// The narrowest pair of ranks, alike from either end, that holds the true median with at least that confidence; the
// whole range if none does. The number of samples below the true median is binomial, so this is exact.
inline bounds median_bounds(const series& ascending, double confidence) noexcept
{
  const std::size_t count = ascending.size();
  if (count == 0)
  {
    return {};
  }
  double log_chance = -static_cast<double>(count) * std::log(2.0); // That exactly `rank` samples lie below.
  double tail       = std::exp(log_chance); // That at most `rank` do.
  std::size_t rank  = 0;
  for (; 2 * (rank + 1) < count; ++rank)
  {
    log_chance += std::log(static_cast<double>(count - rank) / static_cast<double>(rank + 1));
    const double wider = tail + std::exp(log_chance);
    if (1 - (2 * wider) < confidence)
    {
      break;
    }
    tail = wider;
  }
  return {ascending[rank], ascending[count - 1 - rank], 1 - (2 * tail)};
}

// Whether the first and last thirds of the samples, in order, have medians that are surely more than `tolerance` apart.
inline bool drifts(const series& in_order, double tolerance)
{
  constexpr double confidence = 0.95;
  const auto third            = static_cast<std::ptrdiff_t>(in_order.size() / 3);
  const bounds early          = median_bounds(sorted({in_order.begin(), in_order.begin() + third}), confidence);
  const bounds late           = median_bounds(sorted({in_order.end() - third, in_order.end()}), confidence);
  return early.confidence >= confidence && std::max(early.low - late.high, late.low - early.high) > tolerance;
}

// That many consecutive batches of the samples, or fewer if the samples are fewer.
inline std::vector<series> batches_of(const series& in_order, std::size_t count)
{
  std::vector<series> batches(std::min(count, in_order.size()));
  const auto boundary = [&](std::size_t batch) {
    return in_order.begin() + static_cast<std::ptrdiff_t>(batch * in_order.size() / batches.size());
  };
  for (std::size_t batch = 0; batch < batches.size(); ++batch)
  {
    batches[batch].assign(boundary(batch), boundary(batch + 1));
  }
  return batches;
}

inline series batch_medians(const series& in_order, std::size_t count)
{
  series medians;
  for (const series& batch : batches_of(in_order, count))
  {
    medians.push_back(median(sorted(batch)));
  }
  return medians;
}

inline constexpr std::size_t mean_batch_count = 8;

// The mean, with Student's interval at 99% from the means of consecutive batches. Those are about normal whatever the
// samples are, and they agree closely once each holds many cycles of a periodic body.
inline estimate mean_of(const series& in_order)
{
  constexpr double critical_value = 3.499; // For seven degrees of freedom.
  const double value              = mean(in_order);
  if (in_order.size() < mean_batch_count)
  {
    return {value, {value, value, 0}};
  }
  double squares = 0;
  for (const series& batch : batches_of(in_order, mean_batch_count))
  {
    squares += std::pow(mean(batch) - value, 2);
  }
  const double reach = critical_value * std::sqrt(squares / (mean_batch_count * (mean_batch_count - 1)));
  return {value, {std::max(value - reach, 0.0), value + reach, 0.99}};
}

// How far the samples that lie more than `margin` from the median move the mean, less the `ignored` most extreme ones
// at either end.
inline double pull_of_far_samples(const series& ascending, double margin, std::size_t ignored) noexcept
{
  const double middle = median(ascending);
  double pull         = 0;
  for (std::size_t index = ignored; index + ignored < ascending.size(); ++index)
  {
    const double distance = ascending[index] - middle;
    pull += std::abs(distance) > margin ? distance / static_cast<double>(ascending.size()) : 0;
  }
  return std::abs(pull);
}

// Each numerator over its denominator, as far as both go. Times count as at least 1 ns, so that zeros divide.
inline series ratios(const series& numerators, const series& denominators)
{
  series quotients(std::min(numerators.size(), denominators.size()));
  for (std::size_t index = 0; index < quotients.size(); ++index)
  {
    quotients[index] = std::max(numerators[index], 1.0) / std::max(denominators[index], 1.0);
  }
  return quotients;
}

CUDA_EVENTS_END_DETAIL
