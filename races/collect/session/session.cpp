#include "session.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <unistd.h>
#include <utility>

namespace races
{

namespace
{

// Waking a thread can take longer than the lock is held. Returns whether the condition came to hold.
template <class Condition>
bool spin_until(Condition condition)
{
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds{100};
  while (!condition())
  {
    if (std::chrono::steady_clock::now() > end)
    {
      return false;
    }
  }
  return true;
}

} // namespace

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
    model_.keep_displaced_accesses();
  }
  file_.append(process_record({{"owner", json_text(options.owner)}}));
  periodic_checkpoint();
}

void session::wait_for_lock()
{
  ++waiting_threads_;
  if (!spin_until([&] { return mutex.try_lock(); }))
  {
    mutex.lock();
  }
  --waiting_threads_;
}

// A thread that has just released the lock would otherwise be the first to have it again.
void session::let_others_lock() const
{
  spin_until([&] { return waiting_threads_ == 0; });
}

void session::defer(id stream, std::function<void()> action)
{
  const auto held = lock();
  if (stream != host_stream && std::exchange(deferring_stream_, stream) != stream)
  {
    ++order_version_;
  }
  deferred_.push_back(std::move(action));
  deferred_work_ += stream != host_stream ? 1 : 0;
  file_.set_in_flight(model_.in_flight() + deferred_work_);
  if (constexpr std::size_t most_deferred = 2048; deferred_.size() >= most_deferred)
  {
    issue_deferred();
  }
}

void session::issue_deferred()
{
  if (deferred_.empty() || is_issuing_deferred_)
  {
    return;
  }
  is_issuing_deferred_ = true;
  for (const std::function<void()>& action : deferred_)
  {
    action();
  }
  deferred_.clear();
  deferred_work_ = deferred_at_check_ = 0;
  is_issuing_deferred_                = false;
  file_.set_in_flight(model_.in_flight());
}

void session::emit(operation op)
{
  const auto held = lock();
  const bool is_transfer =
    op.kind == operation_kind::work && op.work_type != work_kind::kernel && op.stream != host_stream;
  const bool uses_memory = is_transfer || op.kind == operation_kind::allocate || op.kind == operation_kind::free
                        || op.kind == operation_kind::reuse;
  std::function<void()> afterwards = uses_memory && on_memory_use ? on_memory_use(op) : nullptr;
  if (!is_issuing_deferred_
      && (is_transfer || op.kind == operation_kind::allocate_block || op.kind == operation_kind::free_block))
  {
    const id stream = is_transfer ? op.stream : host_stream;
    return defer(stream, [this, op = std::move(op), afterwards = std::move(afterwards)]() mutable {
      issue(std::move(op), afterwards);
    });
  }
  // A footprint is that of a kernel which the model has.
  if (!is_issuing_deferred_ && op.kind != operation_kind::footprint && op.kind != operation_kind::define_name)
  {
    issue_deferred();
    ++order_version_;
  }
  issue(std::move(op), afterwards);
}

void session::issue(operation op, const std::function<void()>& afterwards)
{
  if (options_.log)
  {
    file_.append(record_line(op));
  }
  model_.issue(std::move(op));
  if (afterwards)
  {
    afterwards();
  }
  file_.set_in_flight(model_.in_flight() + deferred_work_);
  if (model_.counts().unchecked.size() != reported_reasons_)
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
void session::check(bool is_urgent)
{
  if (const auto held = lock(); is_urgent || std::exchange(deferred_at_check_, deferred_.size()) == deferred_.size())
  {
    issue_deferred();
  }
  constexpr std::size_t accesses_in_a_turn = 32;
  for (bool is_left = true; is_left && !stopped; let_others_lock())
  {
    const auto held               = lock();
    const std::uint64_t in_flight = model_.in_flight();
    is_left                       = model_.check_ready(accesses_in_a_turn);
    if (results_.has_new_findings(model_) || model_.counts().unchecked.size() != reported_reasons_
        || (model_.in_flight() != in_flight && !std::exchange(has_reported_work_, true)))
    {
      write_results();
    }
    file_.set_in_flight(model_.in_flight() + deferred_work_);
  }
}

bool session::host_knows(id event)
{
  const auto held = lock();
  return model().host_knows(event);
}

bool session::completes(id event, position place)
{
  const auto held = lock();
  return model().completes(event, place);
}

void session::count_unchecked(reason why, std::uint64_t count, id site)
{
  if (count == 0)
  {
    return;
  }
  operation op = make_operation(operation_kind::unchecked, 0, 0, site);
  op.name      = name(key_of(why));
  op.value     = count;
  emit(std::move(op));
}

void session::count_unchecked_in(reason why, const operation& launch)
{
  operation op = make_operation(operation_kind::unchecked, launch.stream, launch.object, launch.site);
  op.name      = name(key_of(why));
  op.value     = 1;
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

void session::define_site(id site, record_fields fields, std::string place)
{
  const auto held = lock();
  fields.emplace(fields.begin(), "id", std::to_string(site));
  file_.append(record_line("site", std::move(fields)));
  own_report_.add_site(std::move(place));
}

void session::add_records(const std::string& lines)
{
  const auto held = lock();
  file_.append(lines);
  write_results();
}

void session::write_results(bool at_end)
{
  reported_reasons_ = model_.counts().unchecked.size();
  if (results_.has_new_findings(model_))
  {
    has_new_findings = true;
  }
  file_.append(results_.updates(model_) + (at_end ? record_line("end", {}) : ""));
  if (file_.flush() && file_.exists())
  {
    own_report_.skip(model_);
  }
  else if (at_end || !file_.exists())
  {
    own_report_.print(model_, file_.failure(), at_end);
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
  model().finish();
  write_results(true);
  file_.set_in_flight(model_.in_flight());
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
