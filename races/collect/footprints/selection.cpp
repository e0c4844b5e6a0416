#include "selection.h"

namespace races
{
namespace
{

void draw_consequences(const meeting& met)
{
  constexpr std::uint32_t marks_for_unused_pointer = 32;
  const pointer_role later                         = met.later.role();
  const pointer_role earlier                       = met.earlier.role();
  const bool is_unused = later == pointer_role::unused || earlier == pointer_role::unused;
  if (later == pointer_role::ignored || earlier == pointer_role::ignored || (!is_unused && later != pointer_role::writes && earlier != pointer_role::writes))
  {
    return;
  }
  for (const buffer_user* const side : {&met.later, &met.earlier})
  {
    launch_history* const history = side->history.get();
    if (history == nullptr)
    {
      continue;
    }
    if (!met.is_ordered && is_unused)
    {
      history->marks_owed = marks_for_unused_pointer;
    }
    else if (!met.is_ordered)
    {
      history->has_partner = true;
    }
    else if (!is_unused && met.earlier.place.tick >= history->first_tick) // Anything before that only set it up.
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
    history = std::make_shared<launch_history>(origin_hash{}(origin), origin.traits);
    bytes_ += history->bytes();
  }
  return history;
}

std::optional<predicted_footprint> launch_selection::predict(const launch_origin& origin, const kernel_arguments& arguments, id stream)
{
  auto lock                 = session_.lock();
  const history_ptr history = history_of(origin);
  if (history->awaits_footprints())
  {
    lock.unlock();
    reader_.wait_until([&] { return !history->awaits_footprints(); });
    lock.lock();
  }
  history->has_partner = history->has_partner || session_.model.is_suspect(origin.site, origin.name);
  const auto has_partner = [&](const pointer_argument& pointer) {
    const pointer_role role = history->role_of(pointer.word);
    return role != pointer_role::ignored && !pointer.memory.range.empty() && users_.has_partner(pointer.memory.range, stream, role);
  };
  if (!session_.model.next_follows_all(stream) && std::any_of(arguments.pointers.begin(), arguments.pointers.end(), has_partner))
  {
    ++history->why["beside"]; // DEBUG
    return std::nullopt;
  }
  return history->predict(arguments);
}

std::shared_ptr<marked_launch> launch_selection::add_launch(const launch_origin& origin, const kernel_arguments& arguments, id stream, bool is_marked, const std::function<void()>& issue)
{
  const auto lock           = session_.lock();
  const history_ptr history = history_of(origin);
  // Afterwards, the stream's record of what a dependent launch overlaps is that for the next one.
  const std::optional<vector_clock> early = history->has_early_accesses ? session_.model.overlap_of_next(stream) : std::nullopt;
  issue();
  const position place = session_.model.latest();
  const auto follows   = [&](position earlier) {
    return early ? session_.model.is_complete(earlier) || early->covers(earlier) : session_.model.next_follows(stream, earlier);
  };
  history->first_tick = history->first_tick != 0 ? history->first_tick : place.tick;
  std::vector<meeting> meetings;
  for (const pointer_argument& each : arguments.pointers)
  {
    if (!each.memory.range.empty() && history->role_of(each.word) != pointer_role::ignored)
    {
      users_.add(each.memory, {history, each.word, stream, place}, std::cref(follows), meetings);
    }
  }
  const auto is_decided = [](const meeting& each) { return each.later.role() != pointer_role::unknown; };
  const auto undecided  = std::partition(meetings.begin(), meetings.end(), is_decided);
  std::for_each(meetings.begin(), undecided, draw_consequences);
  if (!is_marked)
  {
    return nullptr;
  }
  ++history->why["=marked"]; // DEBUG
  ++history->marks_in_flight;
  return std::make_shared<marked_launch>(marked_launch{history, arguments, {undecided, meetings.end()}, stream, place});
}

// Kernels also read their literals, and the driver's copy of their arguments.
bool launch_selection::is_programs(const access& touched) const
{
  return writes(touched.kind) || memory_.was_allocated(touched.range);
}

void launch_selection::learn(marked_launch& launch, observed_launch seen, const footprint* accesses, const footprint& early)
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
  history.has_early_accesses = history.has_early_accesses || std::any_of(early.begin(), early.end(), is_real);
  const bool goes_beyond     = std::any_of(outside.begin(), outside.end(), is_real);
  if (history.is_predictable && getenv("RACES_DEBUG") && (goes_beyond || history.has_early_accesses)) { // DEBUG
    const access& a = goes_beyond ? *std::find_if(outside.begin(), outside.end(), is_real) : early[0]; std::string t = (goes_beyond ? "beyond k" : "early k") + std::to_string(int(a.kind)) + " n" + std::to_string(a.range.size()); // DEBUG
    for (std::size_t w = 0; w < launch.arguments.bytes.size() / 8; ++w) { long d = a.range.begin - ((long*)launch.arguments.bytes.data())[w]; if (labs(d) < (1 << 22) && t.size() < 120) t += " w" + std::to_string(w) + (launch.arguments.pointer_at(w) ? ":" : "?") + std::to_string(d); } // DEBUG
    ++history.why[t]; } // DEBUG
  history.is_predictable     = history.is_predictable && !goes_beyond && !history.has_early_accesses;
  const std::size_t before   = history.bytes();
  history.learn(launch.arguments, std::move(seen));
  bytes_ = bytes_ + history.bytes() - std::min(before, bytes_);
  std::for_each(launch.meetings.begin(), launch.meetings.end(), draw_consequences);
  if (goes_beyond) // Its order is no longer at hand, so the buffers' other users count as handing them over.
  {
    add_accesses(outside, launch.stream, launch.place, [](position) { return true; });
  }
}

void launch_selection::add_accesses(const footprint& accesses, id stream, position place, const std::function<bool(position)>& follows)
{
  std::vector<meeting> meetings;
  byte_range done;
  for (std::size_t index = 0; index < accesses.size(); ++index)
  {
    const access& touched = accesses[index];
    done                  = index != 0 && accesses[index - 1].kind == touched.kind ? done : byte_range{};
    for (std::uint64_t at = bytes_in(touched).first; at < touched.range.end && !done.contains({at, touched.range.end}); at = done.end)
    {
      const std::optional<live_allocation> allocation = memory_.find(at);
      const buffer memory = allocation ? buffer_at_(at, *allocation) : buffer{};
      if (memory.range.empty())
      {
        break;
      }
      users_.add(memory, {nullptr, 0, stream, place, writes(touched.kind) ? pointer_role::writes : pointer_role::reads}, follows, meetings);
      done = memory.range;
    }
  }
  std::for_each(meetings.begin(), meetings.end(), draw_consequences);
}

void launch_selection::add_operation(const operation& op)
{
  const auto follows = [&](position earlier) { return op.stream != host_stream ? session_.model.next_follows(op.stream, earlier) : session_.model.is_complete(earlier); };
  const position place = session_.model.latest();
  if (op.kind == operation_kind::reuse)
  {
    return users_.forget(range_of(op), op.object);
  }
  if (op.kind == operation_kind::free)
  {
    std::vector<meeting> meetings;
    if (const buffer freed = users_.buffer_at(op.address); !freed.range.empty())
    {
      users_.add(freed, {nullptr, 0, op.stream, place, pointer_role::writes}, follows, meetings);
      users_.forget(freed.range);
    }
    std::for_each(meetings.begin(), meetings.end(), draw_consequences);
    return;
  }
  if (op.kind == operation_kind::allocate)
  {
    users_.forget(range_of(op));
  }
  if (op.stream != host_stream)
  {
    add_accesses(op.kind == operation_kind::work ? op.accesses : footprint{{access_kind::write, range_of(op), nullptr}}, op.stream, place, follows);
  }
}

void launch_selection::dump() // DEBUG
{ // DEBUG
  const char* to = getenv("RACES_DEBUG"); if (!to) return; FILE* f = fopen(to, "a"); // DEBUG
  for (auto& [o, h] : histories_) { std::string t; for (auto& [k, n] : h->why) t += k + "=" + std::to_string(n) + ";"; fprintf(f, "%s\t%s\n", session_.model.text_of(o.name).c_str(), t.c_str()); } // DEBUG
  fclose(f); // DEBUG
} // DEBUG

} // namespace races
