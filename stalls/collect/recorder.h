// Gathers a process's records, and writes them on a thread of its own, so that the program's threads never do.

#pragma once

#include "../../common/record_file.h"
#include "../../common/site_owner.h"
#include "activity.h"
#include "power_meter.h"

#include <atomic>

namespace stalls
{

class recorder final : public common::site_owner
{
public:
  explicit recorder(const std::string& folder);

  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() override
  {
    return std::unique_lock{mutex_};
  }

  void guarded(const std::function<void()>& action) noexcept override;
  void define_site(common::id site, common::record_fields fields, std::string place) override;

  // Tells the command, and stops recording.
  void fail(const char* cause) noexcept;

  void add(const call& made);
  void add_line(const std::string& line);

  // Starts the thread.
  void follow(activity& gpu);

  // Writes all that is left, and says that the process has ended in order.
  void end();

  // Set after a failure, at exit and in the child of a fork. Nothing is recorded then.
  std::atomic<bool> stopped{false};

private:
  void write(bool is_last);
  std::string power_line(const activity_batch& batch);

  std::recursive_mutex mutex_;
  std::vector<call> calls_;
  std::string lines_;

  std::recursive_mutex file_mutex_; // It is never taken under the other.
  common::record_file file_;
  std::vector<call> written_calls_; // Its memory is used again, which spares the program page faults.
  power_meter power_;
  std::map<number, nanoseconds> busy_times_; // By device.
  activity* gpu_     = nullptr;
  number name_count_ = 0;
};

} // namespace stalls
