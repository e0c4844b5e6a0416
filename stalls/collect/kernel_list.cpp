// The entry points through which Python's `measure` lists a body's kernels. Python calls them under a lock.

#include "../../common/json_records.h"
#include "activity.h"

#include <chrono>
#include <cxxabi.h>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

namespace stalls
{
namespace
{

std::string demangled(const std::string& name)
{
  const std::unique_ptr<char, void (*)(void*)> text{
    name.rfind("_Z", 0) == 0 ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free};
  return text != nullptr ? text.get() : name;
}

class kernel_list
{
public:
  explicit kernel_list(const char* cupti_path)
      : cupti_(cupti_path)
  {}

  void begin(bool has_pytorch)
  {
    // PyTorch's profiler stays subscribed after its first use. Any other subscriber may be recording.
    CUpti_SubscriberHandle subscriber = nullptr;
    const auto ignore                 = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    const CUptiResult result          = cupti_.subscribe(&subscriber, ignore, nullptr);
    if (result == CUPTI_SUCCESS)
    {
      cupti_.unsubscribe(subscriber);
    }
    else if (!has_pytorch || result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    {
      cupti_.check(result, "start");
    }
    has_begun_ = true;
    // This is CUPTI's own clock, which PyTorch's profiler may have replaced with one that counts cycles.
    const auto clock = []() -> std::uint64_t {
      return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
    };
    gpu_.start(clock, {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET});
  }

  // For each kind of work and name, those two, the count and the total time.
  std::string take()
  {
    const activity_batch batch = gpu_.take(true);
    names_.insert(names_.end(), batch.new_names.begin(), batch.new_names.end());
    if (batch.dropped != 0)
    {
      throw std::runtime_error{"CUPTI dropped records"};
    }
    std::map<std::pair<work_kind, number>, std::pair<number, nanoseconds>> totals;
    for (const work& each : batch.works)
    {
      if (each.duration >= 0)
      {
        auto& [count, time] = totals[{each.kind, each.name}];
        ++count;
        time += each.duration;
      }
    }
    std::vector<std::string> rows;
    rows.reserve(totals.size());
    for (const auto& [key, total] : totals)
    {
      rows.push_back(common::json_array({std::to_string(static_cast<number>(key.first)),
                                         common::json_text(demangled(names_.at(key.second))),
                                         std::to_string(total.first),
                                         std::to_string(total.second)}));
    }
    return common::json_array(rows);
  }

  // CUPTI stays loaded, and idle. Detaching it corrupts the heap if another thread calls the driver meanwhile.
  void end()
  {
    if (!std::exchange(has_begun_, false))
    {
      return;
    }
    gpu_.stop();
    const activity_batch rest = gpu_.take(true);
    names_.insert(names_.end(), rest.new_names.begin(), rest.new_names.end());
  }

private:
  cupti_api cupti_;
  activity gpu_{cupti_};
  std::vector<std::string> names_{""};
  bool has_begun_ = false;
};

kernel_list* process_list = nullptr;

// JSON that lasts until the next call: what `action` returns, or the text of its exception.
template <class Action>
const char* answer(Action action)
{
  static auto& text = *new std::string;
  try
  {
    text = action();
  }
  catch (const std::exception& error)
  {
    text = common::json_text(error.what());
  }
  return text.c_str();
}

} // namespace
} // namespace stalls

extern "C" [[gnu::visibility("default")]] const char* cuda_events_kernels_begin(const char* cupti_path, int has_pytorch)
{
  return stalls::answer([&] {
    if (stalls::process_list == nullptr)
    {
      stalls::process_list = new stalls::kernel_list{cupti_path};
    }
    stalls::process_list->begin(has_pytorch != 0);
    return "[]";
  });
}

// The work since the last call, which must have finished.
extern "C" [[gnu::visibility("default")]] const char* cuda_events_kernels_take()
{
  return stalls::answer([] { return stalls::process_list->take(); });
}

// It must follow even a beginning that failed.
extern "C" [[gnu::visibility("default")]] const char* cuda_events_kernels_end()
{
  return stalls::answer([] {
    if (stalls::process_list != nullptr)
    {
      stalls::process_list->end();
    }
    return "[]";
  });
}
