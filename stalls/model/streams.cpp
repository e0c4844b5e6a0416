#include "streams.h"

#include <algorithm>

namespace stalls
{

void stream_kinds::declare(const call& made)
{
  if (made.kind == call_kind::legacy_stream)
  {
    legacy[made.context] = made.stream;
  }
  else if (made.kind == call_kind::non_blocking_stream)
  {
    non_blocking.insert(made.stream);
    if (constexpr std::size_t most_streams = 1U << 20U; non_blocking.size() > most_streams)
    {
      non_blocking.erase(std::next(non_blocking.begin(), 1024)); // The first are likely to be in use still.
    }
  }
}

position stream_order::join(position one, position other)
{
  if (one == 0 || other == 0 || one == other)
  {
    return std::max(one, other);
  }
  graph_.nodes.push_back({{one, other}});
  graph_.recorded_ends.push_back(std::max(graph_.recorded_ends[one], graph_.recorded_ends[other]));
  return static_cast<position>(graph_.nodes.size() - 1);
}

position stream_order::join(tails& streams)
{
  for (const auto& [stream, tail] : streams.unjoined)
  {
    streams.joined = join(streams.joined, tail);
  }
  streams.unjoined.clear();
  return streams.joined;
}

bool stream_order::is_legacy(number context, number stream) const
{
  const auto found = kinds_.legacy.find(context);
  return found != kinds_.legacy.end() && found->second == stream;
}

position stream_order::before_next(number context, number stream)
{
  const position tail  = streams_[stream].tail;
  context_state& state = contexts_[context];
  if (is_legacy(context, stream))
  {
    return join(tail, join(state.blocking));
  }
  return kinds_.non_blocking.count(stream) != 0 ? tail : join(tail, state.legacy_tail);
}

position stream_order::context_end(number context)
{
  return join(contexts_[context].all);
}

void stream_order::set_tail(number context, number stream, position tail)
{
  context_state& state  = contexts_[context];
  streams_[stream].tail = state.all.unjoined[stream] = tail;
  if (is_legacy(context, stream))
  {
    state.legacy_tail = tail;
    state.blocking    = {};
  }
  else if (kinds_.non_blocking.count(stream) == 0)
  {
    state.blocking.unjoined[stream] = tail;
  }
}

void stream_order::append(number context, number stream, position added)
{
  set_tail(context, stream, added);
  streams_[stream].works.push_back(added);
}

void stream_order::record_event(const call& made)
{
  set_tail(made.context, made.stream, events_[made.event] = before_next(made.context, made.stream));
}

void stream_order::wait_event(const call& made)
{
  set_tail(made.context, made.stream, join(before_next(made.context, made.stream), event(made.event)));
}

position stream_order::event(number handle) const
{
  const auto found = events_.find(handle);
  return found != events_.end() ? found->second : 0;
}

position stream_order::earlier_work(number stream, std::size_t distance)
{
  const std::vector<position>& works = streams_[stream].works;
  return works.size() >= distance ? works[works.size() - distance] : 0;
}

} // namespace stalls
