// The two exported symbols, and what every call goes through.
#include "entry.h"

#include "control.h"
#include "lock.h"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <utility>

namespace sim
{
namespace
{
//! As with the real driver, nothing works in the child of a process that had started CUDA.
std::atomic<bool> forked{false};

struct planned_failure
{
  std::string name;
  CUresult status;
  int skip;
};

class front_desk final : public control
{
public:
  std::map<std::string, void*> symbols;

  CUresult admit(const char* name, std::initializer_list<std::uint64_t> arguments)
  {
    if (logging_)
    {
      log_.push_back({name, arguments});
    }
    if (failure_ && (failure_->name.empty() || failure_->name == name) && failure_->skip-- == 0)
    {
      return std::exchange(failure_, std::nullopt)->status;
    }
    return CUDA_SUCCESS;
  }

  live_handles live() override
  {
    const inside guard;
    live_handles count;
    count.events           = all<event>().size();
    count.streams          = all<stream>().size();
    count.graph_execs      = all<graph_exec>().size();
    count.modules          = all<module>().size();
    count.captures_running = state().captures.size();
    for (const auto& g : all<graph>())
    {
      count.graphs += g->embedded ? 0 : 1;
    }
    for (const auto& range : all<memory>())
    {
      ++(range->place == memory::kind::device ? count.allocations : count.pinned_ranges);
    }
    return count;
  }

  int retains(int device) override
  {
    const inside guard;
    return state().initialised ? state().primaries.at(device)->retains : 0;
  }

  void log_calls(bool on) override
  {
    const inside guard;
    logging_ = on;
    log_.clear();
  }

  std::vector<call> logged_calls() override
  {
    const inside guard;
    return log_;
  }

  void fail(const std::string& name, CUresult status, int skip) override
  {
    const inside guard;
    if (!name.empty() && symbols.count(name) == 0)
    {
      this_thread().call = name.c_str();
      misuse("cannot be made to fail: there is no such call");
    }
    failure_ = planned_failure{name, status, skip};
  }

  bool cancel_failure() override
  {
    const inside guard;
    return std::exchange(failure_, std::nullopt).has_value();
  }

  void reuse_handles(bool on) override
  {
    const inside guard;
    state().reuse_handles = on;
  }

  void advance_clock(std::int64_t nanoseconds) override
  {
    const inside guard;
    state().clock_offset_ns += nanoseconds;
  }

  void set_conditions(conditions now) override
  {
    const inside guard;
    state().gpu = now;
  }

  void throttle(int mhz, std::int64_t nanoseconds) override
  {
    const inside guard;
    state().slow_clock_mhz   = mhz;
    state().slow_clock_until = now_ns() + nanoseconds;
  }

  int sm_clock_mhz() override
  {
    const inside guard;
    return sim::sm_clock_mhz();
  }

private:
  bool logging_ = false;
  std::vector<call> log_;
  std::optional<planned_failure> failure_;
};

front_desk& desk()
{
  static auto* const only = new front_desk;
  return *only;
}

bool starts_with(std::string_view text, std::string_view start)
{
  return text.substr(0, start.size()) == start;
}

bool is_added_later(std::string_view name)
{
  const std::array starts{"cuStreamGetDevice",
                          "cuStreamGetCtx_v2",
                          "cuCtxRecordEvent",
                          "cuCtxWaitEvent",
                          "cuLogs",
                          "cuDeviceGetDevResource",
                          "cuDevSm",
                          "cuDevResource",
                          "cuGreenCtx",
                          "cuCtxFromGreenCtx"};
  return std::any_of(starts.begin(), starts.end(), [&](const char* start) { return starts_with(name, start); });
}

[[gnu::constructor]] void load()
{
  const inside guard;
  for (const auto serve_group :
       {serve_contexts, serve_streams, serve_events, serve_capture, serve_graphs, serve_memory, serve_kernels})
  {
    serve_group();
  }
  pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
}
} // namespace

void misuse(const char* what)
{
  static_cast<void>(std::fprintf(stderr, "simulated driver: %s %s\n", this_thread().call, what));
  std::abort();
}

int setting(const char* name, int otherwise)
{
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : static_cast<int>(std::strtol(value, nullptr, 10));
}

const char* without_version(const char* name)
{
  const std::string whole = name;
  return desk().symbols.try_emplace(whole.substr(0, whole.find("_v"))).first->first.c_str();
}

void add_symbol(const char* name, void* function)
{
  desk().symbols[name] = function;
}

CUresult dispatch(const char* name,
                  std::initializer_list<std::uint64_t> arguments,
                  CUresult (*body)(const void*),
                  const void* closure)
{
  if (starts_with(name, "cuGetError"))
  {
    return body(closure); // These work in any state, and tell nothing about the caller.
  }
  if (forked.load(std::memory_order_relaxed))
  {
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  const inside guard;
  thread_state& caller = this_thread();
  caller.call          = name;
  if (caller.runs_stream)
  {
    misuse("was called from a host function");
  }
  if (caller.id == 0)
  {
    caller.id = ++state().last_id;
  }
  if (const CUresult injected = desk().admit(name, arguments); injected != CUDA_SUCCESS)
  {
    return injected;
  }
  try
  {
    require(state().initialised || starts_with(name, "cuInit") || starts_with(name, "cuDriver"),
            CUDA_ERROR_NOT_INITIALIZED);
    return body(closure);
  }
  catch (const CUresult status)
  {
    return status;
  }
}
} // namespace sim

sim::control* simulated_driver_control()
{
  return &sim::desk();
}

// cuda.h names this cuGetProcAddress_v2.
[[gnu::visibility("default")]] CUresult cuGetProcAddress(
  const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags, CUdriverProcAddressQueryResult* symbolStatus)
{
  if (sim::setting("SIMULATED_DRIVER_STUB", 0) != 0)
  {
    return CUDA_ERROR_STUB_LIBRARY;
  }
  const bool second_version = std::string_view{symbol} == "cuStreamGetCtx" && cudaVersion >= 12050;
  const std::string name    = second_version ? "cuStreamGetCtx_v2" : symbol;
  const char* lacking       = std::getenv("SIMULATED_DRIVER_LACKS");
  // A later version, or the per-thread flag, would select an ABI that the double does not have.
  const bool known_abi =
    (cudaVersion <= 12000 || sim::is_added_later(name)) && (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) == 0;
  const auto entry = sim::desk().symbols.find(name);
  const bool found = known_abi && entry != sim::desk().symbols.end() && (lacking == nullptr || name != lacking);
  *pfn             = found ? entry->second : nullptr;
  if (symbolStatus != nullptr)
  {
    *symbolStatus = found ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return CUDA_SUCCESS;
}
