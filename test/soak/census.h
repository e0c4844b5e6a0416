// What the process holds: handles and memory, on the simulated driver and on a GPU alike.
#pragma once

#include <support/library.h>

#include <cuda_events/detail/driver/table.h>

#include <malloc.h>

#include <atomic>
#include <cstring>
#include <map>

extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace soak
{
//! Counts the handles that the library makes and destroys from now on, by standing in its table of driver calls.
class census
{
public:
  //! No other thread may be in the library.
  census()
  {
    namespace driver = events::detail::driver;
    count<driver::event_create, +1>("cuEventCreate", "events");
    count<driver::event_destroy, -1>("cuEventDestroy", "events");
    count<driver::graph_create, +1>("cuGraphCreate", "graphs");
    count<driver::capture_end, +1>("cuStreamEndCapture", "graphs");
    count<driver::graph_destroy, -1>("cuGraphDestroy", "graphs");
    count<driver::graph_instantiate, +1>("cuGraphInstantiateWithFlags", "graph instances");
    count<driver::graph_exec_destroy, -1>("cuGraphExecDestroy", "graph instances");
    count<driver::memory_allocate, +1>("cuMemAlloc", "allocations");
    count<driver::memory_free, -1>("cuMemFree", "allocations");
    count<driver::module_load, +1>("cuModuleLoadData", "modules");
    count<driver::module_unload, -1>("cuModuleUnload", "modules");
    count<driver::host_register, +1>("cuMemHostRegister", "pinned pages");
#if CUDA_EVENTS_OWN_CORE // NVIDIA's cuda::stream destroys some of ours through a table of its own.
    count<driver::stream_create, +1>("cuStreamCreateWithPriority", "streams");
    count<driver::stream_destroy, -1>("cuStreamDestroy", "streams");
#endif
  }

  void check_nothing_leaked() const
  {
    for (const auto& [kind, tally] : tallies_)
    {
      const long live = tally;
      CAPTURE(kind);
      // Pages of counters are kept indefinitely, and one has a cell for every thread several times over.
      CHECK((kind == "pinned pages" ? std::max(live - 2, 0L) : live) == 0);
    }
  }

private:
  template <auto& Call, int Change>
  void count(const char* name, const char* kind)
  {
    stand_in<Call, Change>(Call, test::driver_symbol(name), tallies_[kind]);
  }

  template <auto& Call, int Change, class... Args>
  static void stand_in(events::detail::driver_call<Args...>& entry, void* address, std::atomic<long>& tally)
  {
    static auto* const real     = reinterpret_cast<int (*)(Args...)>(address);
    static auto* const live     = &tally;
    int (*const proxy)(Args...) = [](Args... args) CUDA_EVENTS_CALLS_DRIVER {
      const int status = real(args...);
      live->fetch_add(status == CUDA_SUCCESS ? Change : 0, std::memory_order_relaxed);
      return status;
    };
    std::memcpy(static_cast<void*>(&entry), static_cast<const void*>(&proxy), sizeof proxy); // Its first member.
  }

  static inline std::map<std::string, std::atomic<long>> tallies_; // Static, as the proxies stay in the table.
};

//! Bytes in use.
struct memory_use
{
  std::int64_t host   = 0;
  std::int64_t device = 0;

  static memory_use now()
  {
    const struct mallinfo2 heap = mallinfo2();
    const bool sanitized        = __sanitizer_get_current_allocated_bytes != nullptr;
    std::size_t available       = 0;
    std::size_t total           = 0;
    if (!test::on_simulated_driver())
    {
      const test::context_scope scope;
      CU_CALL(cuMemGetInfo, &available, &total);
    }
    return {
      static_cast<std::int64_t>(sanitized ? __sanitizer_get_current_allocated_bytes() : heap.uordblks + heap.hblkhd),
      static_cast<std::int64_t>(total - available)};
  }
};
} // namespace soak
