// Results as text for people.

#pragma once

#include <cuda_events/detail/measure/warning_text.h>
#include <cuda_events/detail/text/json.h>
#include <cuda_events/ranking.h>

CUDA_EVENTS_BEGIN_DETAIL

inline std::string confidence_text(double confidence, double wanted)
{
  return fixed(std::floor(100 * std::min(confidence, wanted) + 1e-9), 0) + "% interval ";
}

inline std::string counted(std::size_t count, const char* unit)
{
  return std::to_string(count) + ' ' + unit + (count == 1 ? "" : "s");
}

inline std::string conditions_text(const measurement& result)
{
  std::string text = result.cold_cache() ? "cold cache" : "warm cache";
  if (result.graph_runs() != 0)
  {
    text += ", " + counted(result.graph_runs(), "run") + " in a graph";
  }
  return text + (result.clocks() != clock_state::boost ? ", " + std::string{name_of(result.clocks())} + " clocks" : "");
}

inline std::string sampling_text(const measurement& result, const char* unit)
{
  constexpr const char* reasons[] = {
    "converged", "stopped at max_samples", "stopped at max_time", "eliminated", "stopped by a disqualification"};
  return counted(result.samples().size(), unit) + ", " + conditions_text(result) + ", "
       + reasons[static_cast<int>(result.stopped_by())];
}

inline std::string clock_text(const measurement& result)
{
  return result.sm_clock_mhz() > 0 ? " at " + fixed(result.sm_clock_mhz(), 0) + " MHz" : "";
}

inline std::string heading(const measurement& result)
{
  std::string parameters;
  for (const auto& [key, value] : result.parameters())
  {
    parameters += (parameters.empty() ? "" : ", ") + printable(key) + '=' + printable(value);
  }
  std::string text = printable(result.name());
  if (!parameters.empty())
  {
    text += (text.empty() ? "[" : " [") + parameters + ']';
  }
  return text.empty() ? "" : text + ": ";
}

inline std::string bandwidth_text(const measurement& result)
{
  const std::optional<double> rate  = result.bytes_per_second();
  const std::optional<double> share = result.fraction_of_peak_bandwidth();
  return (rate ? scaled(*rate, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"}) : "")
       + (share ? ", " + fixed(100 * *share, 0) + "% of the memory's peak" : "");
}

inline std::string launch_bound_line(const measurement& result, const std::string& whose)
{
  if (result.host_time() <= result.median() || result.disqualified() || result.has(measure_warning::no_gate))
  {
    return "";
  }
  return "  " + whose + "launch-bound: the host takes " + duration_text(result.host_time()) + " to queue one run\n";
}

// Empty unless a body is disqualified.
inline std::string no_verdict_text(const comparison& result)
{
  const auto reason = [](const measurement& side, const char* role) {
    return side.disqualified() ? std::string{role} + " is disqualified (" + disqualification(side) + ')' : "";
  };
  const std::string first  = reason(result.baseline(), "the baseline");
  const std::string second = reason(result.candidate(), "the candidate");
  return first + (first.empty() || second.empty() ? "" : " and ") + second;
}

inline std::string ranking_row(const ranking_entry& entry, std::size_t place, std::size_t width)
{
  const measurement& result = entry.result;
  const std::string name    = "  " + pad_right(printable(shortened(entry.name)), width);
  if (result.disqualified())
  {
    return "    -" + name + "  disqualified: " + disqualification(result) + '\n';
  }
  std::string notes = bandwidth_text(result);
  if (entry.tied_with_best)
  {
    notes += (notes.empty() ? "" : "; ") + std::string{place == 1 ? "best" : "cannot be told from the best"};
  }
  return pad_left(std::to_string(place), 5) + name + pad_left(duration_text(result.median()), 10)
       + pad_left(fixed(entry.slowdown, 3) + 'x', 10) + pad_left(std::to_string(result.samples().size()), 9)
       + (notes.empty() ? "" : "  ") + notes + '\n';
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

inline std::string report(const measurement& result, const wording& words = {})
{
  const interval<nanoseconds> known = result.median_interval();
  std::string text = heading(result) + duration_text(result.median()) + " (median; "
                   + confidence_text(known.confidence, median_confidence) + duration_text(known.low) + " to "
                   + duration_text(known.high) + ')' + clock_text(result) + '\n';
  if (result.bytes_per_second() && !result.disqualified())
  {
    text += "  " + bandwidth_text(result) + '\n';
  }
  if (const std::optional<double> rate = result.items_per_second(); rate && !result.disqualified())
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
  return text + histogram(result.samples(), low, high) + launch_bound_line(result, "")
       + warning_lines(labelled(result), words);
}

inline std::string report(const comparison& result, const wording& words = {})
{
  const measurement& baseline  = result.baseline();
  const measurement& candidate = result.candidate();
  const std::string warnings   = warning_lines(labelled(result), words);
  if (const std::string reason = no_verdict_text(result); !reason.empty())
  {
    return heading(baseline) + "no verdict: " + reason + '\n' + warnings;
  }
  const interval<double> known = result.speedup_interval();
  const bool told_apart        = result.verdict() != verdict::indistinguishable;
  return heading(baseline)
       + (told_apart ? "the candidate is " + std::string{name_of(result.verdict())} : "cannot tell the two apart")
       + ": speed-up " + fixed(result.speedup(), 3) + "x (" + confidence_text(known.confidence, speedup_confidence)
       + fixed(known.low, 3) + " to " + fixed(known.high, 3) + ")\n  baseline " + duration_text(baseline.median())
       + clock_text(baseline) + ", candidate " + duration_text(candidate.median()) + clock_text(candidate) + "; "
       + sampling_text(baseline, "pair") + '\n' + launch_bound_line(baseline, "baseline: ")
       + launch_bound_line(candidate, "candidate: ") + warnings
       + (known.confidence < speedup_confidence ? "  warning: a verdict needs at least eight pairs\n" : "");
}

inline std::string report(const ranking& result, const wording& words = {})
{
  const std::vector<ranking_entry>& entries = result.entries();
  const measurement& first                  = entries.front().result;
  std::size_t width                         = 7;
  const std::vector<labelled_result> sides  = labelled(result);
  for (const ranking_entry& entry : entries)
  {
    width = std::max(width, printable(shortened(entry.name)).size());
  }
  std::string text = heading(first);
  text += first.disqualified() ? "every variant is disqualified\n"
                               : "the best is " + printable(entries.front().name) + clock_text(first) + "; "
                                   + sampling_text(first, "round") + '\n';
  text += "       " + pad_right("variant", width) + "    median  slowdown  samples\n";
  for (std::size_t place = 1; place <= entries.size(); ++place)
  {
    text += ranking_row(entries[place - 1], place, width);
  }
  return text + launch_bound_line(first, sides.front().first) + warning_lines(sides, words);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
