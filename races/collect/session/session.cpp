#include "session.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <unistd.h>
#include <utility>

namespace races
{

session::session(const settings& options)
    : logging_(options.log)
{
  if (options.folder.empty())
  {
    throw std::runtime_error{"this library is for `cuda-events races -- PROGRAM` to load"};
  }
  const std::string process = std::to_string(getpid());
  const auto now            = std::chrono::steady_clock::now().time_since_epoch().count();
  path_                     = options.folder + '/' + std::to_string(now) + '-' + process + ".jsonl";
  write(record_line("process", {{"pid", process}, {"command", json_text(program_invocation_short_name)}}));
  periodic_checkpoint();
}

void session::emit(operation op)
{
  const auto held = lock();
  if (logging_)
  {
    write(record_line(op));
  }
  model.apply(std::move(op));
  if (const std::string findings = results_.new_findings(model); !findings.empty())
  {
    write(findings);
    flush();
  }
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

void session::write(const std::string& line)
{
  const auto held = lock();
  buffer_ += line;
  if (constexpr std::size_t most_buffered = 1U << 16U; buffer_.size() > most_buffered)
  {
    flush();
  }
}

// The file is opened each time, since a program may close descriptors that it does not know.
void session::flush()
{
  if (buffer_.empty())
  {
    return;
  }
  std::FILE* const file = std::fopen(path_.c_str(), "ae");
  const bool written    = file != nullptr && std::fwrite(buffer_.data(), buffer_.size(), 1, file) == 1;
  const bool closed     = file != nullptr && std::fclose(file) == 0;
  // The folder is gone if this process has outlived the command.
  if (!(written && closed) && errno != ENOENT && !std::exchange(complained_, true))
  {
    std::fprintf(stderr, "cuda-events races: cannot write %s: %s\n", path_.c_str(), std::strerror(errno));
  }
  buffer_.clear();
}

void session::checkpoint()
{
  const auto held = lock();
  if (checkpoints_left_ > 0)
  {
    write(results_.updates(model));
    checkpoints_left_ -= buffer_.empty() ? 0 : 1;
    flush();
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
    write(record_line("error", {{"message", json_text(error.what())}}));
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
  write(results_.updates(model));
  write(record_line("end", {}));
  flush();
}

model_event session::new_event()
{
  const auto destroy = [this](const id* event) {
    guarded([&] { emit(operation_kind::destroy_event, 0, *event); });
    delete event;
  };
  return {new id{new_id()}, destroy};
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
