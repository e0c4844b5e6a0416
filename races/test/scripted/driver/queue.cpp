#include "queue.h"

#include "objects.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <list>
#include <thread>
#include <utility>

namespace scripted
{
namespace
{

struct work_queue
{
  std::list<work_ptr> pending;
  std::deque<std::function<void()>> host_calls;
  std::condition_variable_any changed;
};

bool try_to_run(work& next)
{
  while (!next.after.empty() && (!next.after.back() || next.after.back()->done))
  {
    next.after.pop_back();
  }
  next.done = next.context->error != CUDA_SUCCESS || (next.after.empty() && (!next.task.run || next.task.run()));
  return next.done;
}

void run_ready_work()
{
  std::list<work_ptr>& pending = global<work_queue>().pending;
  for (std::size_t before = 0; before != pending.size();)
  {
    before = pending.size();
    pending.remove_if([](const work_ptr& each) { return try_to_run(*each); });
  }
}

// The host opens a gate without telling the driver, so no wait is for long.
void pause_briefly()
{
  global<work_queue>().changed.wait_for(global<std::mutex>(), std::chrono::milliseconds{1});
}

[[noreturn]] void serve_host()
{
  auto& queue = global<work_queue>();
  for (const std::lock_guard lock{global<std::mutex>()};; pause_briefly())
  {
    if (std::any_of(queue.pending.begin(), queue.pending.end(), [](auto& each) { return each->task.host_can_see; }))
    {
      run_ready_work();
    }
    for (; !queue.host_calls.empty(); queue.host_calls.pop_front())
    {
      queue.host_calls.front()();
      queue.changed.notify_all();
    }
  }
}

} // namespace

work_ptr enqueue(CUcontext context, std::vector<work_ptr> after, action task)
{
  require(context->error == CUDA_SUCCESS, context->error);
  return global<work_queue>().pending.emplace_back(
    std::make_shared<work>(work{context, std::move(after), std::move(task)}));
}

bool is_done(const work_ptr& awaited)
{
  if (!awaited)
  {
    return true;
  }
  run_ready_work();
  require(awaited->context->error == CUDA_SUCCESS, awaited->context->error);
  return awaited->done;
}

void wait_for(const work_ptr& awaited)
{
  // Another thread may replace the caller's pointer meanwhile.
  for (const work_ptr kept = awaited; !is_done(kept);) // NOLINT(performance-unnecessary-copy-initialization)
  {
    pause_briefly();
  }
}

void wait_for(CUcontext context)
{
  const std::list<work_ptr>& pending = global<work_queue>().pending;
  std::vector<work_ptr> own;
  std::copy_if(pending.begin(), pending.end(), std::back_inserter(own), [&](const work_ptr& each) {
    return each->context == context;
  });
  wait_for(enqueue(context, std::move(own)));
}

void discard_work_of(CUcontext context)
{
  run_ready_work();
  context->error = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  run_ready_work();
}

action call_on_host(CUhostFn function, void* data)
{
  const auto returned = std::make_shared<bool>(false);
  const auto call     = [=] {
    global<std::mutex>().unlock();
    function(data);
    global<std::mutex>().lock();
    *returned = true;
  };
  const auto run = [=, started = false]() mutable {
    if (!std::exchange(started, true))
    {
      global<work_queue>().host_calls.emplace_back(call);
    }
    return *returned;
  };
  return {run, true};
}

// Like the driver's, this thread blocks every signal.
void start_host_thread()
{
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  std::thread{serve_host}.detach();
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

} // namespace scripted
