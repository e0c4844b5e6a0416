// How often compare and rank are right, and how often a healthy body draws a warning.

#include <random>

#include "sections.h"

namespace accuracy
{
namespace
{
// `variants` is in order, from the fastest.
void report_ranking(cuda::stream_ref stream, const std::string& title, std::vector<events::named_body> variants)
{
  const std::string best = variants.front().name;
  std::vector<double> medians;
  medians.reserve(variants.size());
  const auto start = bench::clock::now();
  for (const events::named_body& each : variants)
  {
    medians.push_back(nanoseconds_of(events::measure(stream, each.body)));
  }
  const double one_by_one = bench::nanoseconds_since(start) / 1e9;

  std::mt19937 random{std::random_device{}()};
  std::vector<double> seconds;
  int right = 0;
  for (int trial = 0; trial < 20; ++trial)
  {
    std::shuffle(variants.begin(), variants.end(), random);
    const auto begin  = bench::clock::now();
    const auto winner = events::rank(stream, variants).best();
    seconds.push_back(bench::nanoseconds_since(begin) / 1e9);
    right += winner && winner->name == best ? 1 : 0;
  }
  const double longest = *std::max_element(seconds.begin(), seconds.end());
  const double lead    = (*std::min_element(medians.begin() + 1, medians.end()) / medians.front()) - 1;
  std::cout << "rank of 20 " << title << ", from " << microseconds(medians.front()) << " us, with a lead of "
            << percent(lead) << ", all within " << percent(spread_of(medians)) << ":\n  right " << right
            << " times in 20, in " << bench::fixed(bench::median(seconds), 3) << " s, at most "
            << bench::fixed(longest, 3) << " s, against " << bench::fixed(one_by_one, 3)
            << " s for 20 calls of measure\n";
}
} // namespace

void report_comparisons(cuda::stream_ref stream)
{
  const auto claims = [&](int tries, auto baseline, auto candidate, auto counts) {
    int count = 0;
    for (int attempt = 0; attempt < tries; ++attempt)
    {
      count += counts(events::compare(stream, baseline, candidate).verdict()) ? 1 : 0;
    }
    return count;
  };
  const int false_claims = claims(
    100, spin_for(10), spin_for(10), [](events::verdict said) { return said != events::verdict::indistinguishable; });
  const int found =
    claims(20, spin_for(10), spin_for(9.7), [](events::verdict said) { return said == events::verdict::faster; });
  std::cout << "compare with itself: a difference claimed " << false_claims
            << " times in 100\ncompare with 3% less: found " << found << " times in 20\n";
  int false_loop_claims = 0;
  for (int attempt = 0; attempt < 50; ++attempt)
  {
    const events::verdict said = events::compare(stream, spin_for(1), spin_for(1)).loop_verdict();
    false_loop_claims += said != events::verdict::indistinguishable ? 1 : 0;
  }
  std::cout << "compare of a launch-bound kernel with itself: a difference in a loop claimed " << false_loop_claims
            << " times in 50\n\n";
}

void report_rankings(cuda::stream_ref stream)
{
  std::vector<events::named_body> spins;
  std::vector<events::named_body> reads;
  for (int index = 0; index < 20; ++index)
  {
    const double factor = index == 0 ? 1 : 1.03 + (0.015 * (index - 1));
    spins.push_back({std::to_string(index), spin_for(19.3 * factor)});
    reads.push_back({std::to_string(index), [=](cudaStream_t on) { workload_read(on, 60 * factor); }});
  }
  report_ranking(stream, "spin kernels", spins);
  report_ranking(stream, "memory-bound kernels", reads);
  std::cout << '\n';
}

void report_warnings(cuda::stream_ref stream)
{
  events::measure_options options;
  int warned = 0;
  for (int run = 0; run < 200; ++run)
  {
    const int workload               = run % workload_count();
    const bool cold                  = run / workload_count() % 2 == 1;
    const events::measurement result = measure_workload(stream, workload, cold, options);
    if (!result.warnings().empty() || result.unjoined_check_skipped())
    {
      ++warned;
      std::cout << "  " << workload_name(workload) << (cold ? ", cold: " : ", warm: ")
                << (result.warnings().empty() ? "the check for unjoined work was skipped" : warnings_text(result))
                << '\n';
    }
  }
  std::cout << "false warnings: " << warned << " in 200 runs\n\n";
}
} // namespace accuracy
