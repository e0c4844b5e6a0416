// The work that has been issued and has not run.
//
// All work that can run does so, in the order of issue, when something waits for any of it or queries it. Work that the
// host could await without the driver, such as a host function, is also run by a thread of the driver's.

#pragma once

#include "api.h"

#include <functional>
#include <memory>
#include <vector>

namespace scripted
{

struct action
{
  std::function<bool()> run; // Returns false if it is blocked, and is then tried again. It may be empty.
  bool host_can_see = false;
};

struct work
{
  CUcontext context;
  std::vector<std::shared_ptr<work>> after; // Null entries are done.
  action task;
  bool done = false;
};

using work_ptr = std::shared_ptr<work>;

// These four throw the error of a context that has failed. Null work is done.
work_ptr enqueue(CUcontext context, std::vector<work_ptr> after, action task = {});
bool is_done(const work_ptr& awaited);
void wait_for(const work_ptr& awaited);
void wait_for(CUcontext context);

void discard_work_of(CUcontext context);
action call_on_host(CUhostFn function, void* data);
void start_host_thread();

} // namespace scripted
