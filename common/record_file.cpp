#include "record_file.h"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <fcntl.h>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>

namespace common
{

record_file::record_file(const std::string& folder)
    : stem_(folder + '/' + std::to_string(std::chrono::steady_clock::now().time_since_epoch().count()) + '-'
            + std::to_string(getpid()))
{}

void record_file::append(const std::string& lines)
{
  constexpr std::size_t usual_batch = 1U << 16U;
  constexpr std::size_t most_held   = 1U << 28U;
  const bool was_full               = buffer_.size() > most_held;
  buffer_ += lines;
  if (buffer_.size() > (error_ == 0 ? usual_batch : most_held) && !flush() && buffer_.size() > most_held && !was_full)
  {
    throw std::runtime_error{failure()};
  }
}

void record_file::map_state()
{
  const int file = open((stem_ + ".state").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0)
  {
    return;
  }
  // Without a block of its own, a write to the mapping would raise SIGBUS on a full disk.
  if (posix_fallocate(file, 0, sizeof *state_) == 0)
  {
    void* const memory = mmap(nullptr, sizeof *state_, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    state_             = memory != MAP_FAILED ? static_cast<shared_state*>(memory) : nullptr;
  }
  close(file);
}

// The file is opened each time, since a program may close descriptors that it does not know.
bool record_file::flush()
{
  if (buffer_.empty())
  {
    return true;
  }
  if (state_ == nullptr)
  {
    map_state();
  }
  const int file = open((stem_ + ".jsonl").c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  error_         = file < 0 ? errno : 0;
  exists_        = exists_ || file >= 0;
  while (error_ == 0 && !buffer_.empty())
  {
    const ssize_t written = write(file, buffer_.data(), buffer_.size());
    error_                = written < 0 && errno != EINTR ? errno : 0;
    buffer_.erase(0, written > 0 ? written : 0);
  }
  if (file >= 0)
  {
    close(file);
  }
  if (error_ == ENOENT) // The folder will not come: this process is on another node, or has outlived the command.
  {
    buffer_.clear();
  }
  if (state_ != nullptr)
  {
    state_->unwritten_bytes = buffer_.size();
  }
  return error_ == 0;
}

void record_file::set_in_flight(std::uint64_t operations)
{
  if (state_ != nullptr)
  {
    state_->in_flight.store(operations, std::memory_order_relaxed);
  }
}

std::string record_file::failure() const
{
  return "cannot write " + stem_ + ".jsonl: " + std::strerror(error_);
}

} // namespace common
