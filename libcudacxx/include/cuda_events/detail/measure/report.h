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
  const std::optional<double> rate = result.bytes_per_second();
  if (!rate)
  {
    return "";
  }
  const std::string text = scaled(*rate, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
  if (result.from_cache())
  {
    const double bytes = *rate * static_cast<double>(typical_time(result).count()) / 1e9;
    const bool fits    = !result.cold_cache() && bytes <= result.environment().cache_bytes;
    return text + (fits ? ", from the cache" : ", partly from the cache");
  }
  const std::optional<double> share = result.fraction_of_peak_bandwidth();
  return !share ? text
                : text + ", " + fixed(100 * *share, 0) + "% of the memory's peak"
                    + (result.write_back_time().count() != 0 ? " with the write-back" : "");
}

inline std::vector<std::string> throughput_texts(const measurement& result)
{
  std::vector<std::string> texts;
  if (result.bytes_per_second())
  {
    texts.push_back(bandwidth_text(result));
  }
  if (const std::optional<double> rate = result.flops_per_second())
  {
    texts.push_back(scaled(*rate, {"FLOP/s", "kFLOP/s", "MFLOP/s", "GFLOP/s", "TFLOP/s"}));
  }
  if (const std::optional<double> rate = result.items_per_second())
  {
    texts.push_back(scaled(*rate, {"items/s", "k items/s", "M items/s", "G items/s", "T items/s"}));
  }
  return result.disqualified() ? std::vector<std::string>{} : texts;
}

inline bool is_launch_bound(const measurement& result) noexcept
{
  return result.host_time() > typical_time(result) && !result.disqualified() && !result.has(measure_warning::no_gate);
}

// The median, and the mean where that stands for the body.
inline std::string gpu_time_text(const measurement& result)
{
  return duration_text(result.median())
       + (result.has(measure_warning::uneven_calls) ? " (mean " + duration_text(result.mean()) + ')' : "");
}

// What a loop costs beyond the median, and why.
inline std::string loop_lines(const measurement& result, const std::string& whose)
{
  std::string text;
  if (is_launch_bound(result))
  {
    text += "  " + whose + "launch-bound: the host takes " + duration_text(result.host_time()) + " to queue one run\n";
  }
  if (result.write_back_time().count() != 0)
  {
    text += "  " + whose + "writes were left in the cache: their write-back takes about "
          + duration_text(result.write_back_time()) + " more\n";
  }
  return text;
}

inline std::string change_text(verdict said, double speedup)
{
  const double factor = std::max(speedup, 1 / speedup);
  const int decimals  = 1 + static_cast<int>(factor < 2) + static_cast<int>(factor < 1.1);
  return said == verdict::indistinguishable ? "not clearly different" : fixed(factor, decimals) + "x " + name_of(said);
}

// Why the loops compare otherwise than the GPU's times do, if the host is the reason.
inline std::string loop_cause_text(const comparison& result)
{
  const bool candidate_loses = result.loop_speedup() < result.speedup();
  const measurement& side    = candidate_loses ? result.candidate() : result.baseline();
  const std::string who      = candidate_loses ? ": it " : ": the baseline ";
  if (side.has(measure_warning::no_gate) && !side.has(measure_warning::host_bound))
  {
    return who + "waits for the GPU";
  }
  return is_launch_bound(side) ? who + "takes " + duration_text(side.host_time()) + " to launch" : "";
}

inline std::string verdicts_text(const comparison& result)
{
  const bool agree = result.verdict() == result.loop_verdict();
  if (agree && result.verdict() == verdict::indistinguishable)
  {
    return "cannot tell the two apart, on the GPU or in a loop";
  }
  const std::string on_gpu  = "the candidate is " + change_text(result.verdict(), result.speedup()) + " on the GPU";
  const std::string in_loop = change_text(result.loop_verdict(), result.loop_speedup()) + " in a loop";
  return on_gpu + (agree ? ", and " + in_loop : ", but " + in_loop + loop_cause_text(result));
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
  std::vector<std::string> notes = throughput_texts(result);
  if (result.has(measure_warning::uneven_calls))
  {
    notes.insert(notes.begin(), "ranked by its mean of " + duration_text(result.mean()));
  }
  if (entry.tied_with_best)
  {
    notes.emplace_back(place == 1 ? "best" : "cannot be told from the best");
  }
  std::string row = pad_left(std::to_string(place), 5) + name + pad_left(duration_text(result.median()), 10)
                  + pad_left(fixed(entry.slowdown, 3) + 'x', 10) + pad_left(duration_text(result.loop_time()), 11)
                  + pad_left(std::to_string(result.samples().size()), 9);
  for (const std::string& note : notes)
  {
    row += (&note == &notes.front() ? "  " : "; ") + note;
  }
  return row + '\n';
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
                   + duration_text(known.high) + ')' + clock_text(result);
  if (result.has(measure_warning::uneven_calls))
  {
    text += ", but " + duration_text(result.mean()) + " on average, since some calls are far "
          + (result.mean() > result.median() ? "longer" : "shorter");
  }
  text += result.disqualified() ? "; disqualified: " + disqualification(result) + '\n'
                                : "; " + duration_text(result.loop_time()) + " in a loop\n";
  for (const std::string& throughput : throughput_texts(result))
  {
    text += "  " + throughput + '\n';
  }
  text += "  min " + duration_text(result.min()) + ", mean " + duration_text(result.mean()) + ", p90 "
        + duration_text(result.quantile(0.9)) + ", max " + duration_text(result.max()) + '\n';
  text += "  raw " + duration_text(result.raw_median()) + " less an overhead of " + duration_text(result.excess())
        + "; " + sampling_text(result, "sample") + '\n';
  const nanoseconds fence = 3 * (result.quantile(0.75) - result.quantile(0.25));
  const nanoseconds low   = std::max(result.min(), result.quantile(0.25) - fence);
  const nanoseconds high  = std::min(result.max(), result.quantile(0.75) + fence);
  return text + histogram(result.samples(), low, high) + loop_lines(result, "")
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
  const auto side              = [](const measurement& times) {
    return gpu_time_text(times) + clock_text(times) + ", " + duration_text(times.loop_time()) + " in a loop";
  };
  return heading(baseline) + verdicts_text(result) + "\n  speed-up " + fixed(result.speedup(), 3) + "x on the GPU ("
       + confidence_text(known.confidence, speedup_confidence) + fixed(known.low, 3) + " to " + fixed(known.high, 3)
       + "); " + sampling_text(baseline, "pair") + "\n  baseline " + side(baseline) + "; candidate " + side(candidate)
       + '\n' + loop_lines(baseline, "baseline: ") + loop_lines(candidate, "candidate: ") + warnings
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
  std::string text                           = heading(first);
  const std::optional<ranking_entry> in_loop = result.best_in_loop();
  const bool loop_differs                    = in_loop && in_loop->index != entries.front().index;
  text += first.disqualified() ? "every variant is disqualified\n"
                               : "the best is " + printable(entries.front().name) + clock_text(first)
                                   + (loop_differs ? ", but in a loop it is " + printable(in_loop->name) : "") + "; "
                                   + sampling_text(first, "round") + '\n';
  text += "       " + pad_right("variant", width) + "    median  slowdown  in a loop  samples\n";
  for (std::size_t place = 1; place <= entries.size(); ++place)
  {
    text += ranking_row(entries[place - 1], place, width);
  }
  return text + loop_lines(first, sides.front().first) + warning_lines(sides, words);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
