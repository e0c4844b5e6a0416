// Launches whose footprints are still on the GPU, and the thread that reads them once they have finished and then
// checks all work. The program's streams never wait for that thread, so a gate cannot turn it into a deadlock.

#pragma once

#include "../code/loaded_code.h"
#include "../session/stream_info.h"
#include "table_budget.h"
#include "tensor_maps.h"

#include <chrono>
#include <condition_variable>

namespace races
{

struct marked_launch;

struct pending_kernel
{
  id number; // For the model.
  std::uint32_t slot;
  std::vector<map_argument> maps;
  CUcontext context;
  bool is_collective;
  id name;
  std::vector<std::uint64_t> pointers;
  position place{};
  id site = 0;
  std::vector<byte_range> watched{}; // The allocations whose use by the host is told to the model.
  kernel_ptr code{};
  kernel_ptr dependent{}; // The same with its address, if it may overlap the kernels before it.
  std::uint64_t lingered_for = 0; // The hash of its arguments, if a kernel of ours lingered before it.
  std::optional<footprint> remembered{}; // It runs unmarked, and the model is given this once it has finished.
  std::shared_ptr<marked_launch> lesson{}; // What is to be learned from its footprint.
};

struct launch_slots
{
  CUcontext context = nullptr;
  device::slot_block block;
  launch_kind kind{};
  std::uint64_t predicted_leaves = 0;
  bool finds_early               = false; // Accesses before a grid wait are marked apart.
};

class footprint_reader
{
public:
  // Gets each finished kernel's marks on the reading thread, with the session locked, and tells the model.
  using receiver = std::function<void(const pending_kernel& kernel, kernel_marks& marks, kernel_marks& early)>;

  footprint_reader(session& state, const driver_api& driver, const settings& options, receiver receive);

  // Makes the context's table, unless it has one.
  void prepare(CUcontext context);

  // Enough for that many kernels. While the slots or the table are short, it waits for earlier launches to be read. The
  // block is empty if there are no slots even so.
  launch_slots reserve_slots(const stream_info& stream, std::size_t kernels, const launch_kind& kind);

  // Null if the context has none.
  std::shared_ptr<footprint_table> table_of(CUcontext context);

  // For a launch that failed.
  void return_slots(launch_slots slots);

  // From a launch callback: tells the kernel where to mark. Returns its slot, or 0 if it is to mark nothing.
  std::uint32_t assign_slot(const Sanitizer_LaunchData& launch, launch_slots slots = {});

  // These kernels are the latest work of the stream, and the model awaits their footprints.
  void read_when_finished(const stream_info& stream, launch_slots slots, std::vector<pending_kernel> kernels);

  // An event of the collector's at the end of a stream; null if that fails.
  CUevent record_marker(const stream_info& stream);
  void return_marker(CUcontext context, CUevent marker);

  // Waits until the kernels that have finished are checked, unless the GPU is too busy for that.
  void catch_up();

  // Waits for running kernels until the condition holds, which it tests with the session locked. It gives up if any of
  // the GPU's work may be waiting for the host, and sooner each time that it has waited in vain.
  bool wait_until(const std::function<bool()>& condition);

  // Also waits for running kernels, for as long as some keep finishing.
  void drain();

  // The same, and then has the results written. It takes no lock, so that a signal handler can call it.
  void drain_before_exit();

  // While this is held, the thread uses no context. It is not acquired if the thread is stuck in the driver.
  std::unique_lock<std::timed_mutex> pause_reading();
  void forget(CUcontext context);

private:
  using steady = std::chrono::steady_clock;
  struct batch;
  struct context_footprints;
  using context_ptr = std::shared_ptr<context_footprints>;

  context_ptr find_context(CUcontext context);
  void give_up_on(const batch& lost);
  void give_up_on(context_footprints& state);
  void collect_finished(context_footprints& state);
  void deliver(context_footprints& state);
  static void begin_reading(context_footprints& state);
  bool advance(CUcontext context, context_footprints& state, bool is_first_step);
  void read_finished();
  void run();
  void start_thread();

  session& session_;
  const driver_api& driver_;
  const settings& options_;
  receiver receive_;

  std::map<CUcontext, context_ptr> contexts_;
  std::mutex preparing_;
  std::timed_mutex using_contexts_;
  std::once_flag started_;
  std::atomic<std::size_t> pending_{0};
  std::atomic<steady::time_point> last_progress_{}; // When a batch was delivered, or a first one began.
  std::atomic<bool> is_running_{false};
  std::atomic<bool> checkpoint_wanted_{false};
  std::atomic<steady::duration> longest_wait_{std::chrono::milliseconds{400}};

  std::mutex progress_;
  std::condition_variable changed_;
  std::uint64_t passes_begun_  = 0;
  std::uint64_t passes_ended_  = 0;
  std::uint64_t passes_wanted_ = 0;
  std::atomic<steady::time_point> waiting_for_gpu_since_{steady::time_point::max()};
};

} // namespace races
