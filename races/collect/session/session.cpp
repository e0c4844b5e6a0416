#include "session.h"

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <unistd.h>
#include <utility>

namespace races
{

session::session(const settings& options)
    : options_(options)
    , file_(options.folder)
{
  if (options.folder.empty())
  {
    throw std::runtime_error{"this library is for `cuda-events races -- PROGRAM` to load"};
  }
  if (options.keep_displaced)
  {
    model.keep_displaced_accesses();
  }
  file_.append(
    record_line("process", {{"pid", std::to_string(getpid())}, {"command", json_text(program_invocation_short_name)}}));
  periodic_checkpoint();
}

void session::emit(operation op)
{
  const auto held = lock();
  if (options_.log)
  {
    file_.append(record_line(op));
  }
  const bool uses_memory = (op.kind == operation_kind::work && op.work_type != work_kind::kernel && op.stream != host_stream)
    || op.kind == operation_kind::allocate || op.kind == operation_kind::free || op.kind == operation_kind::reuse;
  if (uses_memory && on_memory_use)
  {
    model.issue(op);
    on_memory_use(op);
  }
  else
  {
    model.issue(std::move(op));
  }
  file_.set_in_flight(model.in_flight());
  if (model.counts().unchecked.size() != reported_reasons_)
  {
    write_results();
  }
}

void session::emit_on(byte_range range, operation_kind kind, id object, id stream)
{
  operation op = make_operation(kind, stream, object);
  op.address   = range.begin;
  op.value     = range.size();
  emit(std::move(op));
}

// All that decides the verdict is written before the work stops counting as in flight, so a kill can lose none of it.
void session::check()
{
  constexpr std::size_t accesses_in_a_turn = 256;
  for (bool is_left = true; is_left && !stopped;)
  {
    const auto held               = lock();
    const std::uint64_t in_flight = model.in_flight();
    is_left                       = model.check_ready(accesses_in_a_turn);
    if (results_.has_new_findings(model) || model.counts().unchecked.size() != reported_reasons_
        || (model.in_flight() != in_flight && !std::exchange(has_reported_work_, true)))
    {
      write_results();
    }
    file_.set_in_flight(model.in_flight());
  }
}

bool session::host_knows(id event)
{
  const auto held = lock();
  return model.host_knows(event);
}

bool session::completes(id event, position place)
{
  const auto held = lock();
  return model.completes(event, place);
}

void session::count_unchecked(reason why, std::uint64_t count)
{
  if (count == 0)
  {
    return;
  }
  operation op = make_operation(operation_kind::unchecked);
  op.name      = name(key_of(why));
  op.value     = count;
  emit(std::move(op));
}

id session::name(std::string_view text)
{
  const auto held         = lock();
  const auto [at, is_new] = names_.try_emplace(std::string{text}, names_.size() + 1);
  if (is_new)
  {
    operation op = make_operation(operation_kind::define_name);
    op.name      = at->second;
    op.text      = text;
    emit(std::move(op));
  }
  return at->second;
}

void session::define_site(id site, const std::string& frames, std::string place)
{
  const auto held = lock();
  file_.append(record_line("site", {{"id", std::to_string(site)}, {"frames", frames}}));
  own_report_.add_site(std::move(place));
}

void session::write_results(bool at_end)
{
  reported_reasons_ = model.counts().unchecked.size();
  file_.append(results_.updates(model) + (at_end ? record_line("end", {}) : ""));
  if (file_.flush() && file_.exists())
  {
    own_report_.skip(model);
  }
  else if (at_end || !file_.exists())
  {
    own_report_.print(model, file_.failure(), at_end);
  }
}

void session::checkpoint()
{
  const auto held = lock();
  if (checkpoints_left_ > 0 && !stopped)
  {
    --checkpoints_left_;
    write_results();
  }
}

void session::periodic_checkpoint()
{
  const auto held   = lock();
  checkpoints_left_ = 10;
  checkpoint();
}

void session::guarded(const std::function<void()>& action) noexcept
{
  if (stopped)
  {
    return;
  }
  const int saved_errno  = errno;
  const bool was_in_ours = std::exchange(this_thread().in_collector, true);
  try
  {
    action();
  }
  catch (const std::exception& error)
  {
    const auto held = lock();
    has_failed_     = true;
    if (!file_.exists())
    {
      dprintf(STDERR_FILENO, "cuda-events races: the checker failed: %s\n", error.what());
    }
    file_.append(record_line("error", {{"message", json_text(error.what())}}));
    end();
    after_failure();
  }
  this_thread().in_collector = was_in_ours;
  errno                      = saved_errno;
}

void session::end()
{
  const auto held = lock();
  stopped         = true;
  model.finish();
  write_results(true);
  file_.set_in_flight(model.in_flight());
}

int session::exit_status() const
{
  constexpr int race       = 66;
  constexpr int incomplete = 70;
  if (file_.exists())
  {
    return 0;
  }
  if (own_report_.has_race())
  {
    return race;
  }
  return (has_failed_ || own_report_.is_incomplete()) && !options_.allow_unchecked ? incomplete : 0;
}

model_event session::new_event()
{
  const auto destroy = [this](const id* event) {
    guarded([&] { emit(operation_kind::destroy_event, 0, *event); });
    delete event;
  };
  return {new id{new_id()}, destroy};
}

void session::join(model_event& event, id other)
{
  const auto held = lock();
  event           = event ? event : new_event();
  operation op    = make_operation(operation_kind::join_event, 0, *event);
  op.value        = other;
  emit(std::move(op));
}

model_event session::event_after_stream(id stream)
{
  auto event = new_event();
  emit(operation_kind::record, stream, *event);
  return event;
}

model_event session::event_after_context(id context)
{
  auto event   = new_event();
  operation op = make_operation(operation_kind::record_context, 0, *event);
  op.context   = context;
  emit(std::move(op));
  return event;
}

model_event session::copy_event(id event)
{
  auto copy    = new_event();
  operation op = make_operation(operation_kind::copy_event, 0, *copy);
  op.value     = event;
  emit(std::move(op));
  return copy;
}

} // namespace races
