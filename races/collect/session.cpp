#include "session.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <unistd.h>
#include <utility>

namespace races
{

session::session()
    : logging_(std::getenv("CUDA_EVENTS_RACES_LOG") != nullptr)
{
  const char* const folder = std::getenv("CUDA_EVENTS_RACES_DIR");
  if (folder == nullptr)
  {
    throw std::runtime_error{"this library is for `cuda-events races -- PROGRAM` to load"};
  }
  const std::string process = std::to_string(getpid());
  const auto now            = std::chrono::steady_clock::now().time_since_epoch().count();
  path_                     = std::string{folder} + '/' + std::to_string(now) + '-' + process + ".jsonl";
  write(record_line("process", {{"pid", process}, {"command", json_text(program_invocation_short_name)}}));
  periodic_checkpoint();
}

void session::emit(operation op)
{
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

void session::count_unchecked(const char* reason, std::uint64_t count)
{
  operation op = make_operation(operation_kind::unchecked);
  op.name      = name(reason);
  op.value     = count;
  emit(std::move(op));
}

id session::name(std::string_view text)
{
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
  if (checkpoints_left_ > 0)
  {
    write(results_.updates(model));
    checkpoints_left_ -= buffer_.empty() ? 0 : 1;
    flush();
  }
}

void session::periodic_checkpoint()
{
  checkpoints_left_ = 10;
  checkpoint();
}

void session::fail(const std::string& message)
{
  write(record_line("error", {{"message", json_text(message)}}));
  end();
}

void session::end()
{
  stopped = true;
  model.finish();
  write(results_.updates(model));
  write(record_line("end", {}));
  flush();
}

std::shared_ptr<model_event> model_event::after_stream(id stream)
{
  auto event = std::make_shared<model_event>();
  emit(operation_kind::record, stream, event->get());
  return event;
}

std::shared_ptr<model_event> model_event::after_context(id context)
{
  auto event   = std::make_shared<model_event>();
  operation op = make_operation(operation_kind::record_context, 0, event->get());
  op.context   = context;
  emit(std::move(op));
  return event;
}

std::shared_ptr<model_event> model_event::copy_of(id event)
{
  auto copy    = std::make_shared<model_event>();
  operation op = make_operation(operation_kind::copy_event, 0, copy->get());
  op.value     = event;
  emit(std::move(op));
  return copy;
}

} // namespace races
