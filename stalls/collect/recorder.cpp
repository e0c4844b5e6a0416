#include "recorder.h"

#include "../../common/start_thread.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <thread>
#include <utility>

namespace stalls
{
namespace
{

using common::json_text;
using common::record_line;

// Lines that hold the records' fields, one after another.
template <class Record>
std::string batch_lines(const char* type, const std::vector<Record>& records)
{
  constexpr std::size_t per_line = 4096;
  std::string lines;
  for (std::size_t first = 0; first < records.size(); first += per_line)
  {
    std::string values;
    for (std::size_t index = first; index < std::min(first + per_line, records.size()); ++index)
    {
      std::array<number, sizeof(Record) / sizeof(number)> fields{};
      std::memcpy(fields.data(), &records[index], sizeof(Record));
      for (const number field : fields)
      {
        std::array<char, 24> text{values.empty() ? '[' : ','};
        values.append(text.data(), std::to_chars(text.data() + 1, text.data() + text.size(), field).ptr);
      }
    }
    lines += record_line(type, {{"fields", values + ']'}});
  }
  return lines;
}

} // namespace

recorder::recorder(const std::string& folder)
    : file_(folder)
{
  file_.append(common::process_record());
  file_.flush();
  stopped = !file_.exists(); // It is on another node than the command.
}

void recorder::guarded(const std::function<void()>& action) noexcept
{
  try
  {
    if (!stopped)
    {
      action();
    }
  }
  catch (const std::exception& error)
  {
    fail(error.what());
  }
}

void recorder::fail(const char* cause) noexcept
{
  if (!stopped.exchange(true))
  {
    const std::lock_guard writing{file_mutex_};
    file_.append(record_line("error", {{"message", json_text(cause)}}));
    file_.flush();
  }
}

void recorder::define_site(common::id site, common::record_fields fields, std::string)
{
  fields.emplace(fields.begin(), "id", std::to_string(site));
  add_line(record_line("site", std::move(fields)));
}

void recorder::add(const call& made)
{
  const auto held = lock();
  calls_.push_back(made);
}

void recorder::add_line(const std::string& line)
{
  const auto held = lock();
  lines_ += line;
}

void recorder::follow(activity& gpu)
{
  gpu_ = &gpu;
  common::start_thread([this] {
    while (!stopped)
    {
      std::this_thread::sleep_for(std::chrono::milliseconds{100});
      const std::lock_guard writing{file_mutex_};
      guarded([&] { write(false); });
    }
  });
}

void recorder::end()
{
  if (!stopped)
  {
    const std::lock_guard writing{file_mutex_};
    guarded([&] { write(true); });
    stopped = true;
  }
}

// For the device that has worked the most.
std::string recorder::power_line(const activity_batch& batch)
{
  for (const work& done : batch.works)
  {
    busy_times_[done.device] += done.duration;
  }
  const auto busiest = std::max_element(
    busy_times_.begin(), busy_times_.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
  const std::optional<number> load = busiest != busy_times_.end() ? power_.load_of(busiest->first) : std::nullopt;
  return load ? record_line("power", {{"time", std::to_string(gpu_->now())}, {"load", std::to_string(*load)}}) : "";
}

void recorder::write(bool is_last)
{
  // At the end the calls are taken first, so that each has its work even if other threads are still running.
  written_calls_.clear();
  std::string lines;
  with_lock([&] {
    written_calls_.swap(calls_);
    lines.swap(lines_);
  });
  const activity_batch batch = gpu_->take(is_last);
  for (const std::string& name : batch.new_names)
  {
    lines += record_line("name", {{"id", std::to_string(++name_count_)}, {"name", json_text(name)}});
  }
  if (batch.dropped != 0)
  {
    lines += record_line("dropped", {{"count", std::to_string(batch.dropped)}});
  }
  if (!is_last)
  {
    lines += power_line(batch);
  }
  file_.append(lines + batch_lines("work", batch.works) + batch_lines("calls", written_calls_)
               + (is_last ? record_line("end", {}) : ""));
  file_.flush();
}

} // namespace stalls
