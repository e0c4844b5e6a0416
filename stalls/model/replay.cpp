#include "replay.h"

#include "engines.h"

#include <algorithm>

namespace stalls
{

replayer::replayer(const segment& part, const plan& graph, const std::vector<stretch>& steady)
    : part_(part)
    , graph_(graph)
    , steady_(steady)
    , node_ends_(graph.recorded_ends)
    , step_ends_(graph.steps.size())
    , starved_(graph.steps.size())
{
  nanoseconds gpu_end = long_ago;
  position seen       = 0;
  const auto advance  = [&](position end) {
    for (; seen < end; ++seen)
    {
      gpu_end = std::max(gpu_end, graph.recorded_ends[seen]);
    }
    return gpu_end;
  };
  for (const stretch& calls : steady)
  {
    const nanoseconds begin = std::max(part.calls[calls.first].start, advance(graph.steps[calls.first].first_node));
    nanoseconds end         = std::max(begin, advance(graph.steps[calls.end - 1].end_node));
    for (position at = calls.first; at != calls.end; ++at)
    {
      end = std::max(end, part.calls[at].end());
    }
    spans_.emplace_back(begin, end);
  }
}

nanoseconds replayer::run(const removed_places& removed, double kernel_slowdown)
{
  nanoseconds total = 0;
  for (std::size_t at = 0; at < steady_.size(); ++at)
  {
    const stretch calls = steady_[at];
    total += run_stretch(calls, spans_[at].first, removed, kernel_slowdown);
    const position first = graph_.steps[calls.first].first_node;
    const position end   = graph_.steps[calls.end - 1].end_node;
    std::copy(graph_.recorded_ends.begin() + first, graph_.recorded_ends.begin() + end, node_ends_.begin() + first);
  }
  return total;
}

nanoseconds
replayer::run_stretch(stretch calls, nanoseconds begin, const removed_places& removed, double kernel_slowdown)
{
  std::vector<engine_schedule> engines(graph_.engines);
  nanoseconds gpu_end      = begin;
  nanoseconds host_end     = begin;
  nanoseconds latest_start = part_.calls[calls.first].start;
  for (position at = calls.first; at != calls.end; ++at)
  {
    const step& next = graph_.steps[at];
    nanoseconds now  = latest_start;
    if (next.previous >= calls.first)
    {
      const nanoseconds free = step_ends_[next.previous];
      now = next.waker >= calls.first ? std::max(free, step_ends_[next.waker] + next.gap) : free + next.gap;
    }
    else if (at != calls.first) // A thread's first call keeps its distance from the call before it.
    {
      const nanoseconds after_end = part_.calls[at].start - part_.calls[at - 1].end();
      now = after_end >= 0 ? step_ends_[at - 1] + after_end : now + part_.calls[at].start - part_.calls[at - 1].start;
    }
    latest_start = now;
    for (position join = next.first_node; join != next.first_work; ++join)
    {
      node_ends_[join] = std::max(node_ends_[graph_.nodes[join].after[0]], node_ends_[graph_.nodes[join].after[1]]);
    }
    const bool is_removed = static_cast<std::size_t>(next.place) < removed.size() && removed[next.place] != 0;
    now                   = std::max({now, node_ends_[next.queued], is_removed ? now : node_ends_[next.awaited]});
    starved_[at]          = 0;
    for (position each = next.first_work; each != next.end_node; ++each)
    {
      const node& done     = graph_.nodes[each];
      nanoseconds duration = is_removed ? done.duration_without_wait : done.duration;
      if (done.is_kernel)
      {
        duration = static_cast<nanoseconds>(static_cast<double>(duration) * kernel_slowdown);
      }
      nanoseconds end = node_ends_[done.after[0]];
      if (duration >= 0)
      {
        const nanoseconds start = std::max(now + done.latency, end + done.gap);
        starved_[at] += std::max<nanoseconds>(now + done.latency - done.gap - gpu_end, 0);
        end = start + duration;
        if (done.engine != none)
        {
          const auto amount = static_cast<nanoseconds>(static_cast<double>(duration) * done.share);
          end               = std::max(end, engines[done.engine].reserve(now, start, amount));
        }
      }
      node_ends_[each] = end;
      gpu_end          = std::max(gpu_end, end);
    }
    step_ends_[at] = now + (is_removed ? next.cost_without_wait : next.cost);
    host_end       = next.ends_program ? std::max(host_end, step_ends_[at]) : host_end;
  }
  return std::max(host_end, gpu_end) - begin;
}

} // namespace stalls
