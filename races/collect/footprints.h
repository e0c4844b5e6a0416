// Launches whose footprints are still on the GPU, and the thread that reads them once they have finished. The
// program's streams never wait for that thread, so a gate cannot turn it into a deadlock.

#pragma once

#include "stream_registry.h"
#include "tensor_maps.h"

namespace races
{

struct pending_kernel
{
  id number; // For the model.
  std::uint32_t slot;
  std::vector<map_argument> maps;
};

// Makes the context's table, unless it has one.
void prepare_footprints(CUcontext context);

struct launch_slots
{
  CUcontext context = nullptr;
  device::slot_block block;
};

// Enough for that many kernels, or an empty block if there are not.
launch_slots reserve_slots(CUcontext context, std::size_t kernels);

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

// Also waits for running kernels, for as long as some keep finishing.
void drain();

// While this is held, the thread uses no context. It is not acquired if the thread is stuck in the driver.
std::unique_lock<std::timed_mutex> pause_reading();
void forget_footprints_of(CUcontext context);

} // namespace races
