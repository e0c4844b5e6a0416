// All of the collector's state. A process has one, which every handler is given.

#pragma once

#include "../footprints/early_accesses.h"
#include "../footprints/module_copies.h"
#include "../footprints/patches.h"
#include "../footprints/selection.h"
#include "../frameworks/cupy.h"
#include "../frameworks/housekeeping.h"
#include "../frameworks/tensor_names.h"
#include "../host/host_accesses.h"
#include "../sites/nvtx.h"
#include "graph_plan.h"
#include "node_sites.h"
#include "stream_registry.h"

namespace races
{

// Gives the model a finished kernel's footprint.
void receive_footprint(collector& tool, const pending_kernel& kernel, kernel_marks& marks, kernel_marks& early);

// Each part uses only those above it.
struct collector
{
  settings options;
  races::session session{options};
  driver_api driver;
  memory_map memory{session};

  stack_cache unwound{session};
  call_sites sites{session, unwound};
  callers stacks{session, unwound};
  nvtx_ranges ranges{session};

  loaded_code code{session, driver, sites};

  module_patches patches{session, driver};
  tensor_maps maps{session, memory};

  footprint_reader reader{
    session, driver, options, [this](const pending_kernel& kernel, kernel_marks& marks, kernel_marks& early) {
      receive_footprint(*this, kernel, marks, early);
    }};
  early_accesses dependents{session, driver, code, reader};

  module_copies copies{session, driver, reader};
  page_protection pages;
  host_watch watch{session, options, memory, sites, pages};
  flag_watch flags{session, memory, pages, watch};
  kernel_watch kernels{session, memory, reader, pages, watch};
  host_knowledge host{session, driver, sites, reader, pages, watch, flags, kernels};
  host_accesses accesses{session, sites, reader, pages, watch, flags, kernels, host};

  nccl collectives{session, memory};
  stream_registry streams{session, driver, reader};
  allocator_blocks blocks{
    session, memory, sites, [this](CUstream stream, CUcontext context) { return streams.number_of(stream, context); }};
  buffer_lookup buffer_at = [this](std::uint64_t address) {
    return collectives.owns(address) ? std::nullopt : blocks.buffer_at(address);
  };
  argument_reader arguments{session, driver, memory, buffer_at};
  launch_selection selection{session, memory, reader, buffer_at};
  housekeeping libraries{session, memory, stacks, sites, watch, collectives, blocks};
  tensor_names names{session, sites};
  races::cupy cupy{session, stacks, blocks};

  node_sites nodes{session, driver};

  std::atomic<bool> has_peer_access{false};
  std::atomic<bool> has_programmatic_events{false};

  // These need the session's lock.
  graph_registry graphs;
  std::set<CUevent> shared_events;
  std::map<CUdeviceptr, CUmemGenericAllocationHandle> mappings;
  std::map<CUmemGenericAllocationHandle, std::size_t> mapping_counts;
};

} // namespace races
