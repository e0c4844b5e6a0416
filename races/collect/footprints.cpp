#include "footprints.h"

#include "host_watch.h"
#include "slot_pool.h"

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <numeric>
#include <thread>
#include <utility>

namespace races
{
namespace
{

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

struct batch
{
  CUevent marker;
  device::slot_block slots;
  std::vector<pending_kernel> kernels;
};

struct context_footprints
{
  footprint_table table;
  slot_pool slots;
  std::vector<CUevent> free_markers;
  std::map<id, std::deque<batch>> running; // By stream.
  bool failed = false;

  // Only the reading thread uses these.
  std::deque<batch> finished;
  std::size_t being_read = 0;
};

using context_ptr = std::shared_ptr<context_footprints>;

struct reader_state
{
  std::map<CUcontext, context_ptr> contexts;
  std::mutex preparing;
  std::timed_mutex using_contexts;
  std::once_flag started;
  std::atomic<std::size_t> pending{0};

  std::mutex progress;
  std::condition_variable changed;
  std::uint64_t passes_begun  = 0;
  std::uint64_t passes_ended  = 0;
  std::uint64_t passes_wanted = 0;
  std::atomic<steady::time_point> waiting_for_gpu_since{steady::time_point::max()};
};

context_ptr find_context(CUcontext context)
{
  const locked_session locked;
  const auto& contexts = immortal<reader_state>().contexts;
  const auto found     = contexts.find(context);
  return found != contexts.end() ? found->second : nullptr;
}

void give_up_on(const batch& lost)
{
  for (const pending_kernel& kernel : lost.kernels)
  {
    emit(operation_kind::footprint, 0, kernel.number);
    count_unchecked("failed_kernels");
  }
  --immortal<reader_state>().pending;
}

void give_up_on(context_footprints& state)
{
  const locked_session locked;
  state.failed = true;
  for (const auto& [stream, batches] : std::exchange(state.running, {}))
  {
    state.finished.insert(state.finished.end(), batches.begin(), batches.end());
  }
  for (const batch& each : std::exchange(state.finished, {}))
  {
    give_up_on(each);
  }
  state.being_read = 0;
}

void collect_finished(context_footprints& state)
{
  std::vector<std::pair<id, std::size_t>> streams;
  {
    const locked_session locked;
    for (const auto& [stream, batches] : state.running)
    {
      streams.emplace_back(stream, batches.size());
    }
  }
  for (const auto& [stream, count] : streams)
  {
    // A stream finishes in order, so a few queries find how far it is.
    std::size_t done = 0;
    for (std::size_t unfinished = count, probe = count - 1; done < unfinished; probe = (done + unfinished) / 2)
    {
      CUevent marker        = with_lock([&, stream = stream] { return state.running[stream][probe].marker; });
      const CUresult status = driver.cuEventQuery(marker);
      must(status == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : status, "query a kernel");
      status == CUDA_SUCCESS ? done = probe + 1 : unfinished = probe;
    }
    const locked_session locked;
    std::deque<batch>& batches = state.running[stream];
    for (; done > 0; --done, batches.pop_front())
    {
      state.free_markers.push_back(batches.front().marker);
      state.finished.push_back(std::move(batches.front()));
    }
    if (batches.empty())
    {
      state.running.erase(stream);
    }
  }
}

void deliver(const pending_kernel& kernel, kernel_marks& marks, bool understands_maps)
{
  operation op = make_operation(operation_kind::footprint, 0, kernel.number);
  op.accesses  = std::move(marks.accesses);
  const locked_session locked;
  note_kernel_footprint(op.accesses);
  add_tensor_accesses(understands_maps ? kernel.maps : std::vector<map_argument>{}, marks, op);
  if (marks.status.table_full)
  {
    count_unchecked("gpu_memory");
  }
  emit(std::move(op));
}

void deliver(context_footprints& state)
{
  std::map<std::uint32_t, kernel_marks> all = state.table.take_marks();
  for (; state.being_read > 0; --state.being_read, state.finished.pop_front())
  {
    const batch& done = state.finished.front();
    for (const pending_kernel& kernel : done.kernels)
    {
      deliver(kernel, all[kernel.slot], state.table.understands_tensor_maps());
    }
    const locked_session locked;
    state.slots.give_back(done.slots);
    --immortal<reader_state>().pending;
  }
}

// Whole blocks are read, since kernels that we do not follow may have marked in their other slots.
void begin_reading(context_footprints& state)
{
  std::vector<std::uint32_t> slots;
  for (; state.being_read < state.finished.size(); ++state.being_read)
  {
    const device::slot_block block = state.finished[state.being_read].slots;
    if (slots.size() + block.size > device::exchange::most_launches)
    {
      break;
    }
    slots.resize(slots.size() + block.size);
    std::iota(slots.end() - block.size, slots.end(), block.first);
  }
  state.table.begin_reading(slots);
}

// Does what it can without waiting. Returns whether everything that had finished is delivered.
bool advance(CUcontext context, context_footprints& state, bool is_first_step)
{
  auto& waiting_since = immortal<reader_state>().waiting_for_gpu_since;
  const std::lock_guard<std::timed_mutex> lock{immortal<reader_state>().using_contexts};
  if (const locked_session locked; state.failed || stopped)
  {
    return true;
  }
  try
  {
    const context_scope scope{context};
    if (is_first_step)
    {
      collect_finished(state);
    }
    if (state.being_read != 0 && state.table.continue_reading())
    {
      waiting_since = steady::time_point::max();
      deliver(state);
    }
    if (state.being_read == 0 && !state.finished.empty())
    {
      waiting_since = steady::now();
      begin_reading(state);
    }
  }
  catch (const std::runtime_error&) // A kernel of the program's has faulted, and the context is lost.
  {
    give_up_on(state);
  }
  return state.finished.empty();
}

void read_finished()
{
  reader_state& reader = immortal<reader_state>();
  for (const auto& [context, state] : with_lock([&] { return reader.contexts; }))
  {
    reader.waiting_for_gpu_since = steady::now();
    for (bool first = true; !advance(context, *state, first); first = false)
    {
      const bool is_slow = steady::now() - 200us > reader.waiting_for_gpu_since.load();
      is_slow ? std::this_thread::sleep_for(50us) : std::this_thread::yield();
    }
    reader.waiting_for_gpu_since = steady::time_point::max();
  }
}

void reader_loop()
{
  reader_state& reader = immortal<reader_state>();
  for (steady::time_point checkpoint = steady::now(); !stopped;)
  {
    std::unique_lock<std::mutex> lock{reader.progress};
    reader.changed.wait_for(
      lock, reader.pending != 0 ? 2ms : 10ms, [&] { return reader.passes_wanted > reader.passes_ended; });
    ++reader.passes_begun;
    lock.unlock();
    guarded([&] {
      if (reader.pending != 0)
      {
        read_finished();
      }
      if (steady::now() - checkpoint > 100ms)
      {
        checkpoint = steady::now();
        locked_session{}->periodic_checkpoint();
      }
    });
    lock.lock();
    ++reader.passes_ended;
    reader.changed.notify_all();
  }
}

// The program's signals are not for this thread.
void start_reader()
{
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  std::thread{reader_loop}.detach();
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

} // namespace

void prepare_footprints(CUcontext context)
{
  reader_state& reader = immortal<reader_state>();
  const std::lock_guard<std::mutex> lock{reader.preparing};
  if (!find_context(context))
  {
    const context_scope scope{context};
    auto state = std::make_shared<context_footprints>();
    // Creating an event blocks while any launch queue is full, perhaps behind a gate that this thread is to open.
    state->free_markers.resize(2048);
    for (CUevent& marker : state->free_markers)
    {
      must(driver.cuEventCreate(&marker, CU_EVENT_DISABLE_TIMING), "create the checker's events");
    }
    std::call_once(reader.started, start_reader);
    const locked_session locked;
    reader.contexts[context] = std::move(state);
  }
}

launch_slots reserve_slots(CUcontext context, std::size_t kernels)
{
  const locked_session locked;
  const context_ptr state = find_context(context);
  return {context, state ? state->slots.take(kernels) : device::slot_block{}};
}

void return_slots(launch_slots slots)
{
  const locked_session locked;
  if (const context_ptr state = find_context(slots.context))
  {
    state->slots.give_back(slots.block);
  }
}

std::uint32_t assign_slot(const Sanitizer_LaunchData& launch, launch_slots slots)
{
  const device::slot_block block = launch.context == slots.context ? slots.block : device::slot_block{};
  const context_ptr state        = find_context(launch.context);
  const void* const data         = state ? state->table.callback_data(block) : nullptr;
  const SanitizerResult given =
    sanitizer.sanitizerSetLaunchCallbackData(launch.hLaunch, launch.function, launch.hStream, data);
  return given == SANITIZER_SUCCESS ? block.slot_for(launch.gridId) : 0;
}

CUevent record_marker(const stream_info& stream)
{
  CUevent marker = nullptr;
  if (const locked_session locked; const context_ptr state = find_context(stream.context))
  {
    if (!state->free_markers.empty())
    {
      marker = state->free_markers.back();
      state->free_markers.pop_back();
    }
  }
  if (marker == nullptr)
  {
    const context_scope scope{stream.context};
    driver.cuEventCreate(&marker, CU_EVENT_DISABLE_TIMING);
  }
  return marker != nullptr && driver.cuEventRecord(marker, stream.handle) == CUDA_SUCCESS ? marker : nullptr;
}

void return_marker(CUcontext context, CUevent marker)
{
  const locked_session locked;
  if (const context_ptr state = find_context(context); state && marker != nullptr)
  {
    state->free_markers.push_back(marker);
  }
}

void read_when_finished(const stream_info& stream, launch_slots slots, std::vector<pending_kernel> kernels)
{
  if (slots.block.size == 0)
  {
    return;
  }
  batch launched{record_marker(stream), slots.block, std::move(kernels)};
  const locked_session locked;
  ++immortal<reader_state>().pending;
  if (const context_ptr state = find_context(stream.context); launched.marker != nullptr && state && !state->failed)
  {
    return state->running[stream.number].push_back(std::move(launched));
  }
  give_up_on(launched);
}

void catch_up()
{
  reader_state& reader = immortal<reader_state>();
  if (reader.pending == 0)
  {
    return;
  }
  std::unique_lock<std::mutex> lock{reader.progress};
  const std::uint64_t wanted = reader.passes_wanted = reader.passes_begun + 1;
  reader.changed.notify_all();
  // Our stream may share a hardware queue with one that waits for this very thread.
  while (reader.passes_ended < wanted && !stopped && steady::now() - 100ms < reader.waiting_for_gpu_since.load())
  {
    reader.changed.wait_for(lock, 10ms);
  }
}

void drain()
{
  const std::atomic<std::size_t>& pending = immortal<reader_state>().pending;
  for (steady::time_point progress = steady::now(); pending != 0 && !stopped && steady::now() - progress < 3s;)
  {
    const std::size_t before = pending;
    std::this_thread::sleep_for(1ms);
    catch_up();
    progress = pending < before ? steady::now() : progress;
  }
}

std::unique_lock<std::timed_mutex> pause_reading()
{
  return {immortal<reader_state>().using_contexts, 3s};
}

void forget_footprints_of(CUcontext context)
{
  const locked_session locked;
  if (const auto entry = immortal<reader_state>().contexts.extract(context))
  {
    give_up_on(*entry.mapped());
  }
}

} // namespace races
