// Streams as threads. A stream has a thread while it has work, and for a moment after.
#include "lock.h"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace sim
{
namespace
{
using namespace std::chrono_literals;

//! Waits for the signal, but not for long: another process cannot give it. The condition may throw.
bool wait_briefly(std::condition_variable& signal, const std::function<bool()>& condition)
{
  if (condition())
  {
    return true;
  }
  std::unique_lock<std::mutex> held{state().lock, std::adopt_lock};
  signal.wait_for(held, 5ms);
  held.release();
  return condition();
}

void execute(task& work, context& owner)
{
  // Once the context has faulted or ended, its work is dropped.
  const auto dropped = [&] { return owner.fault != CUDA_SUCCESS; };
  happens_after(&work);
  std::int64_t time = work.queued_at;
  for (const auto& earlier : work.after)
  {
    block_until([&] { return observe(earlier) || dropped(); });
    time = std::max(time, earlier ? earlier->done_at : 0);
  }
  work.after.clear();
  const auto poll = [&] { return work.ready() || (std::this_thread::sleep_for(20us), false); };
  while (work.ready && !dropped() && !outside(poll))
  {
  }
  if (work.run && !dropped())
  {
    if (const CUresult status = outside(work.run); status != CUDA_SUCCESS)
    {
      owner.fault = status;
    }
  }
  work.done_at = work.ready || work.duration_ns < 0 ? std::max(time, now_ns()) : time + work.duration_ns;
  for (std::int64_t early = 0; !dropped() && (early = work.done_at - now_ns()) > 0;)
  {
    // A sleep would overshoot a short time by far.
    outside([early] { return early < 50'000 || (std::this_thread::sleep_for(std::chrono::nanoseconds{early}), true); });
  }
  work.done  = true;
  work.ready = nullptr;
  work.run   = nullptr;
  happens_before(&work);
}

void* run_stream(void* argument)
{
  const inside guard;
  this_thread().runs_stream = true;
  stream& s                 = *static_cast<stream*>(argument);
  while (wait_briefly(s.has_work, [&] { return !s.queue.empty(); }))
  {
    execute(*s.queue.front(), *s.owner);
    s.places_taken -= s.queue.front()->takes_place ? 1 : 0;
    s.queue.pop_front();
    state().progress.notify_all();
  }
  const auto last_reference = std::move(s.worker);
  return nullptr;
}
} // namespace

std::int64_t now_ns()
{
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds{now}.count() + state().clock_offset_ns;
}

std::vector<std::shared_ptr<stream>> streams_of(context& c)
{
  std::vector<std::shared_ptr<stream>> alive;
  for (const auto& weak : c.streams)
  {
    if (auto s = weak.lock())
    {
      alive.push_back(std::move(s));
    }
  }
  c.streams.assign(alive.begin(), alive.end());
  return alive;
}

std::vector<std::shared_ptr<task>> implicit_predecessors(stream& s)
{
  std::vector<std::shared_ptr<task>> found;
  if (&s == s.owner->legacy.get())
  {
    for (const auto& other : streams_of(*s.owner))
    {
      if (other->flags != CU_STREAM_NON_BLOCKING)
      {
        found.push_back(other->last);
      }
    }
  }
  else if (s.flags != CU_STREAM_NON_BLOCKING && s.owner->legacy)
  {
    found.push_back(s.owner->legacy->last);
  }
  return found;
}

std::shared_ptr<task> enqueue(stream& s, task work)
{
  const auto implicit = implicit_predecessors(s);
  work.after.insert(work.after.end(), implicit.begin(), implicit.end());
  work.after.push_back(s.last); // The stream may have had another thread then.
  work.after.push_back(s.owner->barrier);
  work.queued_at = now_ns();
  s.last         = std::make_shared<task>(std::move(work));
  happens_before(s.last.get());
  s.queue.push_back(s.last);
  s.has_work.notify_one();
  if (!s.worker)
  {
    s.worker = s.shared_from_this();
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, run_stream, &s) != 0 || pthread_detach(thread) != 0)
    {
      misuse("could not start a thread");
    }
  }
  return s.last;
}

void take_place(stream& s, CUgraphNodeType type, const std::function<void(stream&)>& launch)
{
  const int holds_up_others = type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP ? 0 : 1;
  ++s.blocked_launches;
  state().blocked_launches += holds_up_others;
  block_until([&] { return s.places_taken < queue_depth; });
  --s.blocked_launches;
  state().blocked_launches -= holds_up_others;
  launch(s);
  s.last->takes_place = true;
  ++s.places_taken;
}

void await_blocked_launches()
{
  block_until([] { return state().blocked_launches == 0; });
}

std::function<void(stream&)> queueing(std::function<CUresult()> work, std::int64_t duration_ns)
{
  return [work = std::move(work), duration_ns](stream& s) {
    task queued;
    queued.run         = work;
    queued.duration_ns = duration_ns;
    enqueue(s, std::move(queued));
  };
}

void block_until(const std::function<bool()>& condition)
{
  while (!wait_briefly(state().progress, condition))
  {
  }
}

bool observe(const std::shared_ptr<task>& work)
{
  if (work && work->done)
  {
    happens_after(work.get());
  }
  return !work || work->done;
}

void finish(const std::shared_ptr<task>& work, const context& c)
{
  block_until([work, &c] { return observe(work) || c.fault != CUDA_SUCCESS; });
  require_healthy(c);
}

void drain(context& c)
{
  for (const auto& s : streams_of(c))
  {
    finish(s->last, c);
  }
}
} // namespace sim
