// Appends named results to the file that CUDA_EVENTS_RESULTS names.

#pragma once

#include <cuda_events/detail/driver/fail.h>
#include <cuda_events/detail/measure/json.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <sys/syscall.h>
#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

// Unlike a record lock, flock also excludes the other threads of this process. Where the file system has none, a line
// is still one write in append mode.
inline void set_file_lock(int descriptor, bool locked) noexcept
{
  constexpr int exclusive = 2; // <sys/file.h> would bring the macros of <fcntl.h>.
  constexpr int unlocked  = 8;
  while (::syscall(SYS_flock, descriptor, locked ? exclusive : unlocked) != 0 && errno == EINTR)
  {
  }
}

// Returns errno, or 0.
inline int write_all(int descriptor, std::string_view text) noexcept
{
  while (!text.empty())
  {
    const auto written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR)
    {
      return errno;
    }
    text.remove_prefix(written < 0 ? 0 : static_cast<std::size_t>(written));
  }
  return 0;
}

// All of the line or none of it, so that a full disk leaves the file readable. Returns errno, or 0.
inline int append_line(const char* path, std::string_view line) noexcept
{
  std::FILE* const file = std::fopen(path, "ae");
  if (file == nullptr)
  {
    return errno;
  }
  const int descriptor = ::fileno(file);
  set_file_lock(descriptor, true);
  const auto old_size = ::lseek(descriptor, 0, SEEK_END);
  const int error     = write_all(descriptor, line);
  if (error != 0 && old_size >= 0)
  {
    [[maybe_unused]] const int ignored = ::ftruncate(descriptor, old_size);
  }
  set_file_lock(descriptor, false); // Closing would not release it if another thread has forked meanwhile.
  return std::fclose(file) != 0 && error == 0 ? errno : error;
}

CUDA_EVENTS_BEGIN_FUNCTIONS

// `cuda-events bench` gives this file, and says how many results it did not get. That is only a remark, so it may fail.
inline void count_unnamed_result() noexcept
{
  if (const char* const path = ::secure_getenv("CUDA_EVENTS_UNNAMED"))
  {
    static_cast<void>(append_line(path, "\n"));
  }
}

// Appends what `json()` gives to the result file, if there is one and the result has a name.
template <class Json>
void collect(bool is_named, const Json& json)
{
  const char* const path = ::secure_getenv("CUDA_EVENTS_RESULTS");
  if (path == nullptr || *path == '\0')
  {
    return;
  }
  if (!is_named)
  {
    count_unnamed_result();
    return;
  }
  if (const int error = append_line(path, json() + '\n'))
  {
    const std::string cause =
      std::generic_category().message(error) + ": CUDA_EVENTS_RESULTS names " + json_string(path);
    refuse(cudaErrorOperatingSystem, "save the result", cause.c_str());
  }
}

template <class Result>
Result collected(Result made, const measure_options& options)
{
  collect(!options.name.empty(), [&] { return result_json(made); });
  return made;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
