// Watching and failing driver calls. Each class skips the test unless it runs on the simulated driver.
#pragma once

#include <sim/control.h>

#include <string>
#include <vector>

namespace test
{
//! Null on a real driver.
sim::control* simulated_driver();

//! Skips the test on a real driver.
sim::control& simulation();

//! The driver calls of all threads while it lives, the test's own too. One at a time.
class call_log
{
public:
  call_log();
  call_log(const call_log&)            = delete;
  call_log& operator=(const call_log&) = delete;
  ~call_log();

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<sim::call> calls(const std::string& name) const;
  [[nodiscard]] std::size_t count(const std::string& name) const;

private:
  sim::control* driver_;
};

//! Makes one call fail: the next of that name, or of any name if it is empty, after `skip` of them. One at a time.
class injected_failure
{
public:
  injected_failure(const std::string& name, CUresult status, int skip = 0);
  injected_failure(const injected_failure&)            = delete;
  injected_failure& operator=(const injected_failure&) = delete;
  ~injected_failure();

  //! Withdraws the failure, and tells whether a call had met it.
  bool happened();

private:
  sim::control* driver_;
};

//! A handle, as it appears among a call's arguments.
inline std::uint64_t word(const void* handle)
{
  return reinterpret_cast<std::uintptr_t>(handle);
}
} // namespace test
