// Failing each driver call of some code in turn, on the simulated driver.
#pragma once

#include <functional>
#include <set>
#include <string>

namespace test
{
//! Runs a step. If that throws the injected error, it checks the error and the thread, and runs the step again: so
//! whatever the step uses must have stayed as it was.
using attempt = std::function<void(const std::function<void()>&)>;

struct fault_plan
{
  //! The calls whose failure need not be thrown, since the library can go on without them, or cannot throw there.
  std::set<std::string> absorbed;
  //! For code that makes thousands of calls: only so many of each name are failed one by one, then ever fewer, and the
  //! code is not run again after a failure. 0 for all.
  int sampled = 0;
  //! Runs before the code, every time, and is not failed.
  std::function<void()> before = [] {};
};

//! Fails each driver call of `act` in turn, but for those that clean up, which nobody can make up for. The whole of
//! `act` is one attempt. The thread must have no context. The fixture looks for leaks.
void fail_each_call(const std::function<void(const attempt&)>& act, const fault_plan& plan = {});
} // namespace test
