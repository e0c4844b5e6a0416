#include "selection.h"

namespace races
{
namespace
{

// A pointer that has gone unused may be for something rare, such as a snapshot.
void draw_consequences(const meeting& met)
{
  const auto may_write = [](pointer_role role) { return role == pointer_role::writes || role == pointer_role::unused; };
  if (!may_write(met.later.role()) && !may_write(met.earlier.role()))
  {
    return;
  }
  for (const buffer_user* const side : {&met.later, &met.earlier})
  {
    launch_history* const history = side->history.get();
    if (history != nullptr && !met.is_ordered)
    {
      history->has_partner = true;
    }
    else if (history != nullptr && met.earlier.place.tick >= history->first_tick) // Anything before only set it up.
    {
      history->add_handover(side->word, met.site);
    }
  }
}

} // namespace

const history_ptr& launch_selection::history_of(const launch_origin& origin)
{
  if (constexpr std::size_t most_bytes = 256U << 20U; bytes_ > most_bytes)
  {
    histories_.clear();
    bytes_ = 0;
  }
  history_ptr& history = histories_[origin];
  if (!history)
  {
    history = std::make_shared<launch_history>(
      origin_hash{}(origin), origin.traits, origin.inputs != nullptr ? *origin.inputs : footprint_inputs{});
    bytes_ += history->bytes();
  }
  return history;
}

std::optional<predicted_footprint> launch_selection::predict(const launch_origin& origin,
                                                             const kernel_arguments& arguments,
                                                             id stream,
                                                             bool takes_spot_check)
{
  auto lock                 = session_.lock();
  const history_ptr history = history_of(origin);
  if (history->awaits_footprints())
  {
    lock.unlock();
    reader_.wait_until([&] { return !history->awaits_footprints(); });
    lock.lock();
  }
  history->has_partner    = history->has_partner || session_.lagging_model().is_suspect(origin.site, origin.name);
  history->is_predictable = history->is_predictable && !variables_.is_any_written(history->variable_reads);
  if (!history->is_always_marked() && has_partner(*history, arguments, stream))
  {
    return std::nullopt;
  }
  std::optional<predicted_footprint> predicted = history->predict(arguments, ++launches_, takes_spot_check);
  if (predicted)
  {
    predicted->history = history;
  }
  return predicted;
}

bool launch_selection::has_partner(const launch_history& history, const kernel_arguments& arguments, id stream)
{
  if (unordered_.stream != stream || unordered_.order_version != session_.order_version())
  {
    session_.issue_deferred();
    unordered_ = {stream, session_.order_version(), users_.unordered_ranges(stream)};
  }
  for (const pointer_argument& pointer : arguments.pointers)
  {
    const byte_range range = pointer.memory.range;
    if (std::any_of(
          unordered_.ranges.begin(), unordered_.ranges.end(), [&](byte_range each) { return each.overlaps(range); }))
    {
      session_.issue_deferred();
      if (!history.is_probably_stale(pointer) && users_.has_partner(range, stream, history.role_of(pointer.word)))
      {
        return true;
      }
    }
  }
  return false;
}

void launch_selection::add_unmarked(const predicted_footprint& predicted, id stream)
{
  const checker& model = session_.model();
  const auto follows   = [&](position earlier) { return model.next_follows(stream, earlier); };
  std::vector<meeting> meetings;
  for (const pointer_argument& each : predicted.pointers)
  {
    users_.add(each.memory, {predicted.history, each.word, stream, model.latest()}, std::cref(follows), meetings);
  }
  std::for_each(meetings.begin(), meetings.end(), draw_consequences);
}

// Which of a large structure's pointers are real is known only from the footprint.
std::shared_ptr<marked_launch> launch_selection::add_marked(const launch_origin& origin,
                                                            const kernel_arguments& arguments,
                                                            id stream,
                                                            const std::function<void()>& issue)
{
  const auto lock           = session_.lock();
  checker& model            = session_.model();
  const history_ptr history = history_of(origin);
  // Afterwards, the stream's record of what a dependent launch overlaps is that for the next one.
  const std::optional<vector_clock> early = history->has_early_accesses ? model.overlap_of_next(stream) : std::nullopt;
  issue();
  const auto launch   = std::make_shared<marked_launch>(marked_launch{
    history, arguments, {}, stream, model.latest(), early ? *early : model.clock_of(stream), session_.new_id()});
  const auto follows  = [&](position earlier) { return launch->clock.covers(earlier); };
  history->first_tick = history->first_tick != 0 ? history->first_tick : launch->place.tick;
  ++history->marks_in_flight;
  std::vector<meeting>& meetings = launch->meetings;
  for (const pointer_argument& each : arguments.pointers)
  {
    const buffer_user user{history, each.word, stream, launch->place};
    if (!each.memory.range.empty() && !history->is_probably_stale(each))
    {
      each.may_be_stale ? users_.add_possible(each.memory, user)
                        : users_.add(each.memory, user, std::cref(follows), meetings);
    }
  }
  const auto decided = std::partition(
    meetings.begin(), meetings.end(), [](const meeting& each) { return each.later.role() == pointer_role::unknown; });
  std::for_each(decided, meetings.end(), draw_consequences);
  meetings.erase(decided, meetings.end());
  return launch;
}

// Other reads matter only once something writes their bytes.
bool launch_selection::is_programs(const access& touched) const
{
  return writes(touched.kind) || memory_.was_allocated(touched.range);
}

void launch_selection::learn(marked_launch& launch,
                             observed_launch seen,
                             const footprint* accesses,
                             const footprint& early)
{
  const auto lock         = session_.lock();
  launch_history& history = *launch.history;
  const auto is_real      = [&](const access& each) { return is_programs(each); };
  --history.marks_in_flight;
  if (accesses == nullptr)
  {
    return;
  }
  footprint outside;
  seen.uses = uses_in(*accesses, launch.arguments, outside);
  for (const access& each : *accesses)
  {
    seen.bytes += bytes_in(each).count;
  }
  variables_.add_writes(outside);
  for (const access& each : outside)
  {
    if (!is_programs(each) && !variables_.add_read(history.variable_reads, each.range))
    {
      history.is_predictable = false;
    }
  }
  history.has_early_accesses = history.has_early_accesses || std::any_of(early.begin(), early.end(), is_real);
  const bool goes_beyond     = std::any_of(outside.begin(), outside.end(), is_real);
  history.is_predictable     = history.is_predictable && !goes_beyond && !history.has_early_accesses;
  const std::size_t before   = history.bytes();
  history.learn(launch.arguments, seen);
  bytes_             = bytes_ + history.bytes() - std::min(before, bytes_);
  const auto follows = [&](position earlier) { return launch.clock.covers(earlier); };
  for (const pointer_argument& each : launch.arguments.pointers)
  {
    if (each.may_be_stale && use_at(seen.uses, each.word) != nullptr)
    {
      users_.add(
        each.memory, {launch.history, each.word, launch.stream, launch.place}, std::cref(follows), launch.meetings);
    }
  }
  std::for_each(launch.meetings.begin(), launch.meetings.end(), draw_consequences);
  unordered_.stream = launch.stream == unordered_.stream ? launch.stream : 0; // It lacks these users.
  if (goes_beyond)
  {
    buffer_roles buffers = buffers_of(outside);
    const auto is_newer  = [&](const auto& each) { return each.first.number > launch.newest_buffer; };
    buffers.erase(std::remove_if(buffers.begin(), buffers.end(), is_newer), buffers.end());
    add_users(buffers, launch.stream, launch.place, std::cref(follows));
  }
}

launch_selection::buffer_roles launch_selection::buffers_of(const footprint& accesses) const
{
  buffer_roles found;
  for (const access& touched : accesses)
  {
    const pointer_role role = writes(touched.kind) ? pointer_role::writes : pointer_role::reads;
    for (std::uint64_t at = bytes_in(touched).first; at < touched.range.end; at = found.back().first.range.end)
    {
      if (!found.empty() && found.back().second == role && found.back().first.range.contains({at, at + 1}))
      {
        continue;
      }
      const buffer memory = buffer_at_(at).value_or(buffer{});
      if (memory.range.empty())
      {
        break;
      }
      found.emplace_back(memory, role);
    }
  }
  return found;
}

void launch_selection::add_users(const buffer_roles& buffers,
                                 id stream,
                                 position place,
                                 const std::function<bool(position)>& follows)
{
  std::vector<meeting> meetings;
  for (const auto& [memory, role] : buffers)
  {
    users_.add(memory, {nullptr, 0, stream, place, role}, follows, meetings);
  }
  std::for_each(meetings.begin(), meetings.end(), draw_consequences);
}

void launch_selection::add_latest_work(const buffer_roles& buffers, id stream)
{
  const checker& model = session_.lagging_model();
  const auto follows   = [&](position earlier) {
    return stream != host_stream ? model.next_follows(stream, earlier) : model.is_complete(earlier);
  };
  add_users(buffers, stream, model.latest(), std::cref(follows));
}

// A copy's buffers may be gone by the time that the model is told.
std::function<void()> launch_selection::prepare_operation(const operation& op)
{
  const byte_range range = range_of(op);
  const id stream        = op.stream;
  switch (op.kind)
  {
    case operation_kind::reuse:
      return [this, range, event = op.object] { users_.forget(range, event); };
    case operation_kind::allocate:
      return [this, range, stream] {
        users_.forget(range);
        if (stream != host_stream)
        {
          add_latest_work(buffers_of({{access_kind::write, range, nullptr}}), stream);
        }
      };
    case operation_kind::free:
      return [this, range, stream] {
        if (const buffer freed = users_.buffer_at(range.begin); !freed.range.empty())
        {
          add_latest_work({{freed, pointer_role::writes}}, stream);
          users_.forget(freed.range);
        }
      };
    default:
      variables_.add_writes(op.accesses);
      return [this, stream, buffers = buffers_of(op.accesses)] { add_latest_work(buffers, stream); };
  }
}

} // namespace races
