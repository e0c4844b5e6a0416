#include "reader.h"

#include "../../../common/start_thread.h"
#include "slot_pool.h"

#include <numeric>
#include <thread>
#include <utility>

namespace races
{

using namespace std::chrono_literals;

// How long we wait for kernels of which none finishes. They may never.
constexpr auto patience = 3s;

struct footprint_reader::batch
{
  CUevent marker;
  launch_slots slots;
  std::vector<pending_kernel> kernels;
};

struct footprint_reader::context_footprints
{
  context_footprints(const driver_api& driver, std::size_t mebibytes)
      : table(driver, mebibytes)
  {}

  footprint_table table;
  slot_pool slots;
  table_budget budget{table.leaf_count()};
  std::vector<CUevent> free_markers;
  std::map<id, std::deque<batch>> running; // By stream.
  bool failed = false;

  // Only the reading thread uses these.
  std::deque<batch> finished;
  std::size_t being_read = 0;
};

footprint_reader::footprint_reader(session& state, const driver_api& driver, const settings& options, receiver receive)
    : session_(state)
    , driver_(driver)
    , options_(options)
    , receive_(std::move(receive))
{}

footprint_reader::context_ptr footprint_reader::find_context(CUcontext context)
{
  const auto lock  = session_.lock();
  const auto found = contexts_.find(context);
  return found != contexts_.end() ? found->second : nullptr;
}

void footprint_reader::give_up_on(const batch& lost)
{
  if (const context_ptr state = find_context(lost.slots.context))
  {
    state->budget.give_back(lost.slots.predicted_leaves);
  }
  for (const pending_kernel& kernel : lost.kernels)
  {
    operation op = make_operation(operation_kind::footprint, 0, kernel.number);
    op.value     = 1;
    session_.emit(std::move(op));
    session_.count_unchecked(reason::failed_kernels, 1, kernel.site);
  }
  --pending_;
}

void footprint_reader::give_up_on(context_footprints& state)
{
  const auto lock = session_.lock();
  state.failed    = true;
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

void footprint_reader::collect_finished(context_footprints& state)
{
  std::vector<std::pair<id, std::size_t>> streams;
  {
    const auto lock = session_.lock();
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
      CUevent marker        = session_.with_lock([&, stream = stream] { return state.running[stream][probe].marker; });
      const CUresult status = driver_.cuEventQuery(marker);
      driver_.must(status == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : status, "query a kernel");
      done       = status == CUDA_SUCCESS ? probe + 1 : done;
      unfinished = status == CUDA_SUCCESS ? unfinished : probe;
    }
    const auto lock            = session_.lock();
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

void footprint_reader::deliver(context_footprints& state)
{
  std::map<std::uint32_t, kernel_marks> all = state.table.take_marks();
  for (; state.being_read > 0; --state.being_read, state.finished.pop_front())
  {
    batch& done          = state.finished.front();
    std::uint64_t leaves = 0;
    for (pending_kernel& kernel : done.kernels)
    {
      kernel_marks none;
      kernel_marks& early = done.slots.finds_early ? all[kernel.slot + device::early_slots] : none;
      leaves += all[kernel.slot].leaves + early.leaves;
      if (!state.table.understands_tensor_maps())
      {
        kernel.maps.clear();
      }
      const auto lock = session_.lock();
      receive_(kernel, all[kernel.slot], early);
    }
    const auto lock = session_.lock();
    state.budget.learn(done.slots.kind, leaves);
    return_slots(done.slots);
    last_progress_ = steady::now();
    --pending_;
  }
}

// Whole blocks are read, since kernels that we do not follow may have marked in their other slots.
void footprint_reader::begin_reading(context_footprints& state)
{
  std::vector<std::uint32_t> slots;
  for (; state.being_read < state.finished.size(); ++state.being_read)
  {
    const launch_slots& launch = state.finished[state.being_read].slots;
    const std::size_t halves   = launch.finds_early ? 2 : 1;
    if (slots.size() + (halves * launch.block.size) > device::exchange::most_launches)
    {
      break;
    }
    for (std::size_t half = 0; half < halves; ++half)
    {
      slots.resize(slots.size() + launch.block.size);
      std::iota(slots.end() - launch.block.size, slots.end(), launch.block.first + (half * device::early_slots));
    }
  }
  state.table.begin_reading(slots);
}

// Does what it can without waiting. Returns whether everything that had finished is delivered.
bool footprint_reader::advance(CUcontext context, context_footprints& state, bool is_first_step)
{
  const std::lock_guard<std::timed_mutex> in_use{using_contexts_};
  if (session_.stopped || session_.with_lock([&] { return state.failed; }))
  {
    return true;
  }
  try
  {
    const context_scope scope{driver_, context};
    if (is_first_step)
    {
      collect_finished(state);
    }
    if (state.being_read != 0 && state.table.continue_reading())
    {
      waiting_for_gpu_since_ = steady::time_point::max();
      deliver(state);
    }
    if (state.being_read == 0 && !state.finished.empty())
    {
      waiting_for_gpu_since_ = steady::now();
      begin_reading(state);
    }
  }
  catch (const std::runtime_error&) // A kernel of the program's has faulted, and the context is lost.
  {
    give_up_on(state);
  }
  return state.finished.empty();
}

void footprint_reader::read_finished()
{
  for (const auto& [context, state] : session_.with_lock([&] { return contexts_; }))
  {
    waiting_for_gpu_since_ = steady::now();
    for (bool first = true; !advance(context, *state, first); first = false)
    {
      if (steady::now() - 200us > waiting_for_gpu_since_.load())
      {
        std::this_thread::sleep_for(50us);
      }
      std::this_thread::yield();
    }
    waiting_for_gpu_since_ = steady::time_point::max();
  }
}

void footprint_reader::run()
{
  for (steady::time_point checkpoint = steady::now(); !session_.stopped;)
  {
    std::unique_lock<std::mutex> lock{progress_};
    const bool is_wanted =
      changed_.wait_for(lock, pending_ != 0 ? 2ms : 10ms, [&] { return passes_wanted_ > passes_ended_; });
    ++passes_begun_;
    lock.unlock();
    const bool is_last = checkpoint_wanted_;
    session_.guarded([&] {
      if (pending_ != 0)
      {
        read_finished();
      }
      const bool is_due = is_last || steady::now() - checkpoint > 100ms;
      session_.check(is_due || is_wanted);
      if (const auto held = session_.lock(); is_last)
      {
        session_.model().report_suspicions();
      }
      if (is_due)
      {
        checkpoint = steady::now();
        session_.periodic_checkpoint();
      }
    });
    if (is_last)
    {
      checkpoint_wanted_ = false;
    }
    lock.lock();
    ++passes_ended_;
    changed_.notify_all();
  }
}

void footprint_reader::start_thread()
{
  common::start_thread([this] { run(); });
  is_running_ = true;
}

void footprint_reader::prepare(CUcontext context)
{
  const std::lock_guard<std::mutex> only_one{preparing_};
  if (!find_context(context))
  {
    const context_scope scope{driver_, context};
    auto state = std::make_shared<context_footprints>(driver_, options_.gpu_memory_mib);
    // Creating an event blocks while any launch queue is full, perhaps behind a gate that this thread is to open.
    state->free_markers.resize(2048);
    for (CUevent& marker : state->free_markers)
    {
      driver_.must(driver_.cuEventCreate(&marker, CU_EVENT_DISABLE_TIMING), "create the checker's events");
    }
    std::call_once(started_, [this] { start_thread(); });
    const auto lock    = session_.lock();
    contexts_[context] = std::move(state);
  }
}

// Behind a gate, the host must go on in order to open it.
launch_slots footprint_reader::reserve_slots(const stream_info& stream, std::size_t kernels, const launch_kind& kind)
{
  for (;; std::this_thread::sleep_for(20us), catch_up())
  {
    const auto lock         = session_.lock();
    const context_ptr state = find_context(stream.context);
    if (!state || kernels == 0)
    {
      return {stream.context, {}};
    }
    const bool is_gated           = session_.model().is_gated(stream.number);
    const bool can_wait           = !is_gated && !state->failed && !session_.stopped && pending_ != 0
                                 && steady::now() - last_progress_.load() < patience;
    const std::uint64_t predicted = is_gated ? 0 : state->budget.predict(kind, kernels);
    if (can_wait && !state->budget.has_room_for(predicted))
    {
      continue;
    }
    if (const device::slot_block block = state->slots.take(kernels); block.size != 0)
    {
      state->budget.take(predicted);
      return {stream.context, block, kind, predicted};
    }
    if (!can_wait)
    {
      return {stream.context, {}};
    }
  }
}

std::shared_ptr<footprint_table> footprint_reader::table_of(CUcontext context)
{
  const context_ptr state = find_context(context);
  return {state, state ? &state->table : nullptr};
}

void footprint_reader::return_slots(launch_slots slots)
{
  const auto lock = session_.lock();
  if (const context_ptr state = find_context(slots.context))
  {
    state->slots.give_back(slots.block);
    state->budget.give_back(slots.predicted_leaves);
  }
}

std::uint32_t footprint_reader::assign_slot(const Sanitizer_LaunchData& launch, launch_slots slots)
{
  const device::slot_block block = launch.context == slots.context ? slots.block : device::slot_block{};
  const context_ptr state        = find_context(launch.context);
  const void* const data         = state ? state->table.callback_data(block, slots.finds_early) : nullptr;
  const SanitizerResult given =
    driver_.sanitizerSetLaunchCallbackData(launch.hLaunch, launch.function, launch.hStream, data);
  return given == SANITIZER_SUCCESS ? block.slot_for(launch.gridId) : 0;
}

CUevent footprint_reader::record_marker(const stream_info& stream)
{
  CUevent marker = nullptr;
  if (const auto lock = session_.lock(); const context_ptr state = find_context(stream.context))
  {
    if (!state->free_markers.empty())
    {
      marker = state->free_markers.back();
      state->free_markers.pop_back();
    }
  }
  if (marker == nullptr)
  {
    const context_scope scope{driver_, stream.context};
    driver_.cuEventCreate(&marker, CU_EVENT_DISABLE_TIMING);
  }
  return marker != nullptr && driver_.cuEventRecord(marker, stream.handle) == CUDA_SUCCESS ? marker : nullptr;
}

void footprint_reader::return_marker(CUcontext context, CUevent marker)
{
  const auto lock = session_.lock();
  if (const context_ptr state = find_context(context); state && marker != nullptr)
  {
    state->free_markers.push_back(marker);
  }
}

void footprint_reader::read_when_finished(const stream_info& stream,
                                          launch_slots slots,
                                          std::vector<pending_kernel> kernels)
{
  if (slots.block.size == 0)
  {
    return;
  }
  batch launched{record_marker(stream), slots, std::move(kernels)};
  const auto lock = session_.lock();
  if (++pending_ == 1)
  {
    last_progress_ = steady::now();
  }
  if (const context_ptr state = find_context(stream.context); launched.marker != nullptr && state && !state->failed)
  {
    return state->running[stream.number].push_back(std::move(launched));
  }
  give_up_on(launched);
}

void footprint_reader::catch_up()
{
  if (pending_ == 0)
  {
    return session_.check();
  }
  std::unique_lock<std::mutex> lock{progress_};
  const std::uint64_t wanted = passes_wanted_ = passes_begun_ + 1;
  changed_.notify_all();
  // Our stream may share a hardware queue with one that waits for this very thread.
  while (passes_ended_ < wanted && !session_.stopped && steady::now() - 100ms < waiting_for_gpu_since_.load())
  {
    changed_.wait_for(lock, 10ms);
  }
}

bool footprint_reader::wait_until(const std::function<bool()>& condition)
{
  for (const steady::time_point start = steady::now();; std::this_thread::sleep_for(50us), catch_up())
  {
    const auto lock = session_.lock();
    if (session_.model().may_hold_a_stream() || session_.stopped)
    {
      return false;
    }
    if (condition())
    {
      return true;
    }
    if (pending_ == 0 || steady::now() - std::max(start, last_progress_.load()) >= longest_wait_.load())
    {
      longest_wait_ = longest_wait_.load() / (pending_ == 0 ? 1 : 2);
      return false;
    }
  }
}

void footprint_reader::drain()
{
  for (steady::time_point progress = steady::now();
       pending_ != 0 && !session_.stopped && steady::now() - progress < patience;)
  {
    const std::size_t before = pending_;
    catch_up();
    std::this_thread::sleep_for(pending_ != 0 ? 1ms : 0ms);
    progress = pending_ < before ? steady::now() : progress;
  }
  session_.check();
}

void footprint_reader::drain_before_exit()
{
  const steady::time_point start = steady::now();
  const auto wait_while          = [&](auto condition, auto longest) {
    while (condition() && is_running_ && !session_.stopped
           && steady::now() - std::max(start, last_progress_.load()) < longest)
    {
      std::this_thread::sleep_for(1ms);
    }
  };
  wait_while([&] { return pending_ != 0; }, patience);
  checkpoint_wanted_ = true;
  wait_while([&] { return checkpoint_wanted_.load(); }, patience + 1s);
}

std::unique_lock<std::timed_mutex> footprint_reader::pause_reading()
{
  return {using_contexts_, patience};
}

void footprint_reader::forget(CUcontext context)
{
  const auto lock = session_.lock();
  if (const auto entry = contexts_.extract(context))
  {
    give_up_on(*entry.mapped());
  }
}

} // namespace races
