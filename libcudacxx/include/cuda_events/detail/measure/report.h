// Results as text for people.

#pragma once

#include <cuda_events/detail/measure/names.h>

CUDA_EVENTS_BEGIN_DETAIL

inline std::string confidence_text(double confidence, double wanted)
{
  return fixed(std::floor(100 * std::min(confidence, wanted) + 1e-9), 0) + "% interval ";
}

// A lost gate or calibration concerns the whole run, so a comparison tells it once, and of neither body.
inline std::string warning_lines(const measurement& result, const std::string& whose, bool with_the_runs = true)
{
  constexpr const char* meanings[] = {
    "the times drift between the first and the last samples",
    "the noise is high: the samples spread widely, or are too few",
    "it ran without the gate, behind which a body blocked; times include launch delays and host time",
    "the stream seems to hold no work; does the body launch on the stream that it is given?",
    "the calibration failed or the GPU was busy, so these are raw times",
  };
  std::string text;
  for (const measure_warning warning : result.warnings())
  {
    const bool of_the_run = warning == measure_warning::no_gate || warning == measure_warning::uncalibrated;
    if (with_the_runs || !of_the_run)
    {
      text += "  warning: " + (of_the_run ? "" : whose) + meanings[static_cast<int>(warning)] + '\n';
    }
  }
  return text;
}

inline std::string sampling_text(const measurement& result, const char* unit)
{
  constexpr const char* reasons[] = {"converged", "stopped at max_samples", "stopped at max_time"};
  const std::size_t count         = result.samples().size();
  return std::to_string(count) + ' ' + unit + (count == 1 ? ", " : "s, ") + (result.cold_cache() ? "cold" : "warm")
       + " cache, " + reasons[static_cast<int>(result.stopped_by())];
}

inline std::string heading(const measurement& result)
{
  return result.name().empty() ? "" : result.name() + ": ";
}

// A few bars from `low` to `high`. The outer ones also count what lies beyond, so that an outlier cannot flatten the
// rest.
inline std::string histogram(const std::vector<nanoseconds>& samples, nanoseconds low, nanoseconds high)
{
  constexpr std::size_t most_bars = 6;
  constexpr std::size_t longest   = 30;
  constexpr long long clock_step  = 32; // Narrower bars would be empty between the clock's steps.
  const long long range           = (high - low).count();
  const long long width           = ((range / (clock_step * static_cast<long long>(most_bars))) + 1) * clock_step;
  std::vector<std::size_t> counts(static_cast<std::size_t>(range / width) + 1);
  for (const nanoseconds sample : samples)
  {
    const long long above = std::clamp<long long>((sample - low).count(), 0, range);
    ++counts[std::min(static_cast<std::size_t>((above + (clock_step / 8)) / width), counts.size() - 1)];
  }
  const std::size_t tallest = *std::max_element(counts.begin(), counts.end());
  std::string text;
  for (std::size_t bar = 0; bar < counts.size(); ++bar)
  {
    const std::string marks(((counts[bar] * longest) + tallest - 1) / tallest, '#');
    text += pad_left(duration_text(low + nanoseconds{width * static_cast<long long>(bar)}), 10) + " |"
          + pad_right(marks, longest) + ' ' + std::to_string(counts[bar]) + '\n';
  }
  return text;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

inline std::string report(const measurement& result)
{
  const interval<nanoseconds> known = result.median_interval();
  std::string text = heading(result) + duration_text(result.median()) + " (median; "
                   + confidence_text(known.confidence, median_confidence) + duration_text(known.low) + " to "
                   + duration_text(known.high) + ")\n";
  if (const std::optional<double> rate = result.bytes_per_second())
  {
    text += "  " + scaled(*rate, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"}) + '\n';
  }
  if (const std::optional<double> rate = result.items_per_second())
  {
    text += "  " + scaled(*rate, {"items/s", "k items/s", "M items/s", "G items/s", "T items/s"}) + '\n';
  }
  text += "  min " + duration_text(result.min()) + ", mean " + duration_text(result.mean()) + ", p90 "
        + duration_text(result.quantile(0.9)) + ", max " + duration_text(result.max()) + '\n';
  text += "  raw " + duration_text(result.raw_median()) + " less an excess of " + duration_text(result.excess()) + "; "
        + sampling_text(result, "sample") + '\n';
  const nanoseconds fence = 3 * (result.quantile(0.75) - result.quantile(0.25));
  const nanoseconds low   = std::max(result.min(), result.quantile(0.25) - fence);
  const nanoseconds high  = std::min(result.max(), result.quantile(0.75) + fence);
  return text + histogram(result.samples(), low, high) + warning_lines(result, "");
}

inline std::string report(const comparison& result)
{
  const interval<double> known = result.speedup_interval();
  const bool told_apart        = result.verdict() != verdict::indistinguishable;
  return heading(result.baseline())
       + (told_apart ? "the candidate is " + std::string{name_of(result.verdict())} : "cannot tell the two apart")
       + ": speed-up " + fixed(result.speedup(), 3) + "x (" + confidence_text(known.confidence, speedup_confidence)
       + fixed(known.low, 3) + " to " + fixed(known.high, 3) + ")\n  baseline "
       + duration_text(result.baseline().median()) + ", candidate " + duration_text(result.candidate().median()) + "; "
       + sampling_text(result.baseline(), "pair") + '\n' + warning_lines(result.baseline(), "baseline: ")
       + warning_lines(result.candidate(), "candidate: ", false)
       + (known.confidence < speedup_confidence ? "  warning: a verdict needs at least eight pairs\n" : "");
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
