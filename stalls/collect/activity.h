// CUPTI's records of what the GPU has done.

#pragma once

#include "gpu_limits.h"

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

namespace stalls
{

struct activity_batch
{
  std::vector<work> works;
  std::vector<std::string> new_names; // Those of kernels, which are numbered from 1 on.
  std::size_t dropped = 0;
};

// CUPTI's callbacks take no argument, so a process has one of these at a time. It must never be destroyed.
class activity
{
public:
  explicit activity(const cupti_api& cupti)
      : cupti_(cupti)
  {}

  // Times are those of `clock`, less its reading now. Throws std::runtime_error.
  void start(CUpti_TimestampCallbackFunc clock, std::vector<CUpti_ActivityKind> kinds);
  void stop();

  [[nodiscard]] nanoseconds now() const
  {
    return static_cast<nanoseconds>(clock_()) - origin_;
  }

  void set_limits(gpu_limits limits);

  // What has finished since the last call. With `all`, that includes the work which is still running.
  activity_batch take(bool all);

private:
  static void read_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t filled);

  void read(const CUpti_Activity& record);
  template <class Record>
  work& add(work_kind kind, const Record& record);
  number number_of(const char* name);

  const cupti_api& cupti_;
  std::vector<CUpti_ActivityKind> kinds_;
  CUpti_TimestampCallbackFunc clock_ = nullptr;
  nanoseconds origin_                = 0;

  std::mutex mutex_;
  gpu_limits limits_;
  activity_batch batch_;
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, number> numbers_;
};

} // namespace stalls
