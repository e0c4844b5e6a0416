// What the call sites need from the collector that keeps them.

#pragma once

#include "json_records.h"

#include <cstdint>
#include <functional>
#include <mutex>

namespace common
{

using id = std::uint64_t;

class site_owner
{
public:
  virtual ~site_owner() = default;

  [[nodiscard]] virtual std::unique_lock<std::recursive_mutex> lock() = 0;

  template <class Action>
  auto with_lock(Action action)
  {
    const auto held = lock();
    return action();
  }

  // Runs `action` as the collector's own work. A failure is reported, and ends the collecting but not the program.
  virtual void guarded(const std::function<void()>& action) noexcept = 0;

  // It is called with the lock. `place` is for a report without the command.
  virtual void define_site(id site, record_fields fields, std::string place) = 0;

  [[nodiscard]] virtual std::string place_of(id /*site*/) const
  {
    return {};
  }

  // The calling thread's current call has been found to be there.
  virtual void set_current_site(id /*site*/) {}
};

} // namespace common
