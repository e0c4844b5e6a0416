#include "streams.h"

#include <stdexcept>
#include <utility>

namespace races
{

namespace
{

const stream_end& end_of_node(const stream_state& state, std::uint64_t number)
{
  if (state.graph_ends.empty() || number >= state.graph_ends.size() - 1)
  {
    throw std::invalid_argument{"a graph node follows one that has not been launched"};
  }
  return state.graph_ends[number + 1];
}

} // namespace

void streams::create(const operation& op)
{
  const auto [at, is_new] = streams_.try_emplace(op.stream);
  if (!is_new || op.stream == host_stream)
  {
    throw std::invalid_argument{"stream " + std::to_string(op.stream) + " exists already"};
  }
  context_state& context = contexts_[op.context];
  at->second.context     = op.context;
  at->second.type        = op.stream_type;
  at->second.name        = op.name;
  at->second.last        = context.start;
  if (op.stream_type == stream_kind::legacy)
  {
    context.legacy = op.stream;
  }
}

void streams::destroy(id stream)
{
  const stream_state& state = at(stream);
  context_state& context    = contexts_[state.context];
  context.destroyed         = graph_.join(context.destroyed, state.last);
  if (context.ahead_of_legacy.erase(stream) != 0)
  {
    context.destroyed_blocking = graph_.join(context.destroyed_blocking, state.last);
  }
  if (context.legacy == stream)
  {
    context.legacy = 0;
  }
  streams_.erase(stream);
}

stream_state& streams::at(id stream)
{
  const auto found = streams_.find(stream);
  if (found == streams_.end())
  {
    throw std::invalid_argument{"there is no stream " + std::to_string(stream)};
  }
  return found->second;
}

void streams::follow(stream_state& state, const node_ptr& earlier)
{
  state.last = graph_.join(state.last, earlier);
  if (state.overlap)
  {
    state.overlap->start = graph_.join(state.overlap->start, earlier);
  }
}

void streams::follow_programmatically(stream_state& state, const stream_end& earlier)
{
  if (!earlier.overlap)
  {
    return follow(state, earlier.last);
  }
  const node_ptr own = state.overlap && state.overlap->is_required ? state.overlap->start : state.last;
  state.overlap      = {
    graph_.join(own, earlier.overlap->start), earlier.overlap->later_starts, true, earlier.overlap->before_latest};
  state.last = graph_.join(state.last, earlier.last);
}

node_ptr streams::begin_kernel(stream_state& state, std::uint64_t traits)
{
  const bool overlaps    = state.overlap && (state.overlap->is_required || (traits & is_dependent) != 0);
  const node_ptr earlier = state.last;
  node_ptr early;
  if (overlaps && (traits & has_early_part) != 0)
  {
    early      = graph_.append(state.overlap->start, state.launch_tick);
    state.last = graph_.join(state.last, early);
  }
  if (!overlaps || (traits & (never_waits | triggers_early)) == 0)
  {
    state.overlap = {state.last};
    return early;
  }
  // Each kernel that is unordered with those before it lengthens every clock.
  constexpr std::size_t longest_chain = 16;
  launch_overlap& next                = *state.overlap;
  next.is_required                    = false;
  next.before_latest                  = earlier;
  next.later_starts.push_back(state.last);
  if (next.later_starts.size() > longest_chain)
  {
    next.start = graph_.join(next.start, next.later_starts.front());
    next.later_starts.erase(next.later_starts.begin());
  }
  return early;
}

stream_state& streams::issue_to(id stream)
{
  stream_state& state = at(stream);
  if (state.type == stream_kind::non_blocking || state.graph_launch != 0)
  {
    return state;
  }
  context_state& context = contexts_[state.context];
  if (state.type == stream_kind::blocking)
  {
    follow(state, context.legacy != 0 ? at(context.legacy).last : nullptr);
    context.ahead_of_legacy.insert(stream);
    return state;
  }
  follow(state, std::exchange(context.destroyed_blocking, nullptr));
  for (const id blocking : std::exchange(context.ahead_of_legacy, {}))
  {
    follow(state, at(blocking).last);
  }
  return state;
}

bool streams::next_follows(id stream, position place) const
{
  const auto covers         = [&](const node_ptr& end) { return end && end->clock.covers(place); };
  const auto ends_after     = [&](id other) { return covers(streams_.at(other).last); };
  const stream_state& state = streams_.at(stream);
  if (covers(state.last))
  {
    return true;
  }
  if (state.type == stream_kind::non_blocking || state.graph_launch != 0)
  {
    return false;
  }
  const context_state& context = contexts_.at(state.context);
  return state.type == stream_kind::blocking
         ? context.legacy != 0 && ends_after(context.legacy)
         : covers(context.destroyed_blocking)
             || std::any_of(context.ahead_of_legacy.begin(), context.ahead_of_legacy.end(), ends_after);
}

void streams::record(const operation& op)
{
  const stream_state& state = issue_to(op.stream);
  events_[op.object]        = {state.last, op.stream, op.site, op.value == 1 ? state.overlap : std::nullopt};
}

void streams::record_context(const operation& op)
{
  node_ptr all;
  for (const auto& [number, context] : contexts_)
  {
    if (op.context == 0 || op.context == number)
    {
      all = graph_.join(graph_.join(all, context.start), context.destroyed);
    }
  }
  for (const auto& [number, state] : streams_)
  {
    if (op.context == 0 || op.context == state.context)
    {
      all = graph_.join(all, state.last);
    }
  }
  events_[op.object] = {all, 0, op.site};
}

void streams::copy_event(id to, id from)
{
  const auto found        = events_.find(from);
  const event_state state = found != events_.end() ? found->second : event_state{};
  events_[to]             = state;
}

void streams::join_event(id to, id from)
{
  const node_ptr both = graph_.join(recorded(from), recorded(to));
  events_[to]         = {both, 0, 0};
}

id streams::stream_of(id event) const
{
  const auto found = events_.find(event);
  return found != events_.end() ? found->second.stream : 0;
}

void streams::destroy_event(id event)
{
  events_.erase(event);
}

node_ptr streams::recorded(id event) const
{
  const auto found = events_.find(event);
  return found != events_.end() ? found->second.after : nullptr;
}

void streams::wait(const operation& op)
{
  stream_state& state = issue_to(op.stream);
  const auto found    = events_.find(op.object);
  wait_note note{0, op.site, 0};
  if (found != events_.end())
  {
    follow_programmatically(state, {found->second.after, found->second.overlap});
    note = {found->second.stream, op.site, found->second.site};
  }
  // A wait without a site is the driver's own, and a context's event belongs to no stream.
  if (op.site == 0 || (found != events_.end() && note.stream == 0))
  {
    return;
  }
  constexpr std::size_t most_notes = 8;
  std::vector<wait_note> notes{note};
  for (std::size_t index = 0; state.waits && index < state.waits->size() && notes.size() < most_notes; ++index)
  {
    if ((*state.waits)[index].stream != note.stream)
    {
      notes.push_back((*state.waits)[index]);
    }
  }
  state.waits = std::make_shared<const std::vector<wait_note>>(std::move(notes));
}

void streams::context_wait(const operation& op)
{
  const node_ptr event        = recorded(op.object);
  contexts_[op.context].start = graph_.join(contexts_[op.context].start, event);
  for (auto& [number, state] : streams_)
  {
    if (state.context == op.context)
    {
      follow(state, event);
    }
  }
}

void streams::begin_graph(const operation& op, id launch)
{
  stream_state& state = issue_to(op.stream);
  state.launch_site   = op.site;
  state.graph_launch  = launch;
  state.launch_tick   = graph_.next_tick();
  state.graph_ends    = {{state.last}};
  state.in_graph_node = false;
}

stream_state& streams::end_graph_node(id stream)
{
  stream_state& state = at(stream);
  if (state.graph_launch == 0)
  {
    throw std::invalid_argument{"no graph is being launched on stream " + std::to_string(stream)};
  }
  if (std::exchange(state.in_graph_node, false))
  {
    state.graph_ends.push_back({state.last, state.overlap});
  }
  state.overlap.reset();
  return state;
}

void streams::begin_graph_node(const operation& op)
{
  stream_state& state = end_graph_node(op.stream);
  state.in_graph_node = true;
  state.last          = op.after.empty() ? state.graph_ends.front().last : nullptr;
  for (const std::uint64_t earlier : op.after)
  {
    follow(state, end_of_node(state, earlier).last);
  }
}

void streams::add_programmatic_edges(const operation& op)
{
  stream_state& state = at(op.stream);
  for (const std::uint64_t earlier : op.after)
  {
    follow_programmatically(state, end_of_node(state, earlier));
  }
}

void streams::end_graph(id stream)
{
  stream_state& state = end_graph_node(stream);
  for (const stream_end& end : std::exchange(state.graph_ends, {}))
  {
    follow(state, end.last);
  }
  state.graph_launch = 0;
  state.launch_site  = 0;
  state.launch_tick  = 0;
}

} // namespace races
