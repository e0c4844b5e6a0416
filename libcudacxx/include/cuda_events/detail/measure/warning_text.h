// Warnings as text for people.

#pragma once

#include <cuda_events/detail/measure/names.h>
#include <cuda_events/detail/text/json.h>
#include <cuda_events/detail/text/units.h>
#include <cuda_events/ranking.h>

CUDA_EVENTS_BEGIN_DETAIL

inline std::string meaning_of(measure_warning warning, const measurement& result)
{
  const bool allows_graph = !result.has_setup() && !result.cold_cache();
  switch (warning)
  {
    case measure_warning::drift:
      return "the times drift between the first and the last samples";
    case measure_warning::high_noise:
      return "the noise is high: the samples spread widely, or are too few";
    case measure_warning::no_gate:
      return "the body waits for the GPU, so it ran without the gate, and times include launch delays and host time. "
             "For the GPU's time alone, leave the wait out of the body, and read the results after this call";
    case measure_warning::no_work:
      return "the stream seems to hold no work, or too little to time; does the body launch on the stream that it is "
             "given?";
    case measure_warning::uncalibrated:
      return "the calibration failed or the GPU was busy with other work, so these are raw times, and may be too high";
    case measure_warning::throttled:
      return result.clocks() == clock_state::boost
             ? "the GPU lowered its clock, and rest did not restore it; raise max_time, or use clock_state::sustained"
             : "the GPU's clock did not settle";
    case measure_warning::failed_launch:
      return "a launch or another CUDA call failed with " + result.launch_error_name() + ", so work is missing";
    case measure_warning::unjoined_work:
      return "work ran on another stream, and is missing from the time; launch on the stream that the body is given, "
             "and pass it to libraries such as CUB and cuBLAS, or fork from it and join back into it";
    case measure_warning::host_bound:
      return std::string{"the launches overflow the stream's queue, so times include host time; for the GPU's time, "}
           + (allows_graph ? "set graph_runs" : "time the body in parts of under 1,000 launches");
    case measure_warning::uneven_calls:
      return "some calls differ widely from the median of " + duration_text(result.median())
           + ", so verdicts rest on the mean of " + duration_text(result.mean());
  }
  return "";
}

// The most telling reason why a disqualified result does not count.
inline std::string disqualification(const measurement& result)
{
  if (result.has(measure_warning::failed_launch))
  {
    return "failed_launch, " + result.launch_error_name();
  }
  return name_of(result.has(measure_warning::unjoined_work) ? measure_warning::unjoined_work
                                                            : measure_warning::no_work);
}

using labelled_result = std::pair<std::string, const measurement*>;

inline std::vector<labelled_result> labelled(const measurement& result)
{
  return {{"", &result}};
}

inline std::vector<labelled_result> labelled(const comparison& result)
{
  return {{"baseline: ", &result.baseline()}, {"candidate: ", &result.candidate()}};
}

inline std::vector<labelled_result> labelled(const ranking& result)
{
  std::vector<labelled_result> results;
  results.reserve(result.entries().size());
  for (const ranking_entry& entry : result.entries())
  {
    results.emplace_back(printable(entry.name) + ": ", &entry.result);
  }
  return results;
}

// Another language's texts for some warnings, by name, in place of those of meaning_of.
using wording = std::map<std::string, std::string>;

using told_warning = std::pair<measure_warning, std::string>;

// For the results of one call. What all of them share for one reason is told once, and a symptom is left out where its
// cause is told.
inline std::vector<told_warning> warnings_to_tell(const std::vector<labelled_result>& results, const wording& words)
{
  const auto count_of = [&](measure_warning warning) {
    const auto has_it = [&](const labelled_result& each) { return each.second->has(warning); };
    return static_cast<std::size_t>(std::count_if(results.begin(), results.end(), has_it));
  };
  const bool overflowed = count_of(measure_warning::host_bound) != 0;
  std::vector<told_warning> told;
  for (const auto& [whose, result] : results)
  {
    for (const measure_warning warning : result->warnings())
    {
      const bool lost_gate = warning == measure_warning::no_gate;
      const bool shared =
        (lost_gate || warning == measure_warning::uncalibrated) && count_of(warning) == results.size();
      const bool symptom = (lost_gate && (shared ? overflowed : result->has(measure_warning::host_bound)))
                        || (warning == measure_warning::no_work && result->has(measure_warning::failed_launch));
      if (!symptom && (!shared || result == results.front().second))
      {
        const auto own = words.find(name_of(warning));
        told.emplace_back(warning,
                          (shared ? "" : whose) + (own != words.end() ? own->second : meaning_of(warning, *result)));
      }
    }
  }
  return told;
}

inline std::string warning_lines(const std::vector<labelled_result>& results, const wording& words)
{
  std::string text;
  for (const told_warning& each : warnings_to_tell(results, words))
  {
    text += "  warning: " + each.second + '\n';
  }
  const bool check_skipped = std::any_of(
    results.begin(), results.end(), [](const labelled_result& each) { return each.second->unjoined_check_skipped(); });
  return text
       + (check_skipped ? "  note: unjoined work was not checked for; that needs an idle GPU, no open capture and a "
                          "CUDA 12.5 driver\n"
                        : "");
}

CUDA_EVENTS_END_DETAIL
