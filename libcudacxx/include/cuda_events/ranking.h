//! @file
//! The variants that `rank` takes, and its result.

#pragma once

#include <cuda_events/measurement.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! One of the variants that `rank` chooses among.
struct named_body
{
  std::string name; //!< No two variants may share a name.
  stream_function body; //!< Queues the work on the stream that it is given.
};

//! How one variant did.
struct ranking_entry
{
  std::string name; //!< The variant's name.
  std::size_t index; //!< Its position among the variants, as they were given.
  measurement result; //!< Its times and warnings. `result.disqualified()` says whether they count.
  double slowdown; //!< Its time over the best one's; 1 for the best, and 0 if it is disqualified.
  interval<double> slowdown_interval; //!< Where the true slowdown lies, at 99% confidence.
  bool tied_with_best; //!< Whether the samples cannot tell it from the best. True for the best itself.
};

//! Several variants, sampled in turn and put in order.
class ranking
{
public:
  //! Every variant: the best, then the others from fast to slow, then the disqualified in the order given.
  [[nodiscard]] const std::vector<ranking_entry>& entries() const noexcept
  {
    return entries_;
  }

  //! The fastest variant on the GPU; nothing if all are disqualified.
  [[nodiscard]] std::optional<ranking_entry> best() const
  {
    if (entries_.front().result.disqualified())
    {
      return std::nullopt;
    }
    return entries_.front();
  }

  //! The variant that is fastest in a loop. It is `best()` unless another is clearly faster there.
  [[nodiscard]] std::optional<ranking_entry> best_in_loop() const
  {
    return entries_.front().result.disqualified() ? std::nullopt : std::optional{entries_[best_in_loop_]};
  }

private:
  friend struct detail::access;

  ranking(const std::vector<std::string>& names,
          const std::vector<detail::run_record>& runs,
          const measure_options& options)
  {
    const std::optional<std::size_t> leader = detail::leader_of(runs);
    std::vector<std::pair<double, std::size_t>> order;
    for (std::size_t index = 0; index < runs.size(); ++index)
    {
      const double place = runs[index].is_disqualified() ? HUGE_VAL : detail::typical_of(runs[index]).value;
      order.emplace_back(index == leader ? -1 : place, index);
    }
    std::sort(order.begin(), order.end());
    for (const auto& [place, index] : order)
    {
      const detail::run_record& run   = runs[index];
      const bool counts               = leader && !run.is_disqualified();
      const detail::estimate slowdown = counts ? detail::speedup_of(run, runs[*leader]) : detail::estimate{0, {}};
      entries_.push_back({names[index],
                          index,
                          detail::access::make<measurement>(run, options),
                          slowdown.value,
                          {slowdown.known.low, slowdown.known.high, slowdown.known.confidence},
                          counts && !detail::is_surely_slower(run, runs[*leader], options)});
      if (counts && entries_.back().result.loop_time() < entries_[best_in_loop_].result.loop_time()
          && detail::loop_speedup_of(runs[*leader], run).known.low > 1 + detail::host_drift)
      {
        best_in_loop_ = entries_.size() - 1;
      }
    }
  }

  std::vector<ranking_entry> entries_;
  std::size_t best_in_loop_ = 0;
};

CUDA_EVENTS_END_NAMESPACE
