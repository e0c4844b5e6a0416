#include "transfer.h"

#include "collector.h"

namespace races
{
namespace
{

enum class location
{
  array,
  device,
  managed,
  pinned,
  pageable
};

bool is_host(location where)
{
  return where >= location::pinned;
}

location location_of(collector& tool, std::uint64_t address)
{
  if (address == 0)
  {
    return location::array;
  }
  unsigned type    = 0;
  unsigned managed = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 2> answers{&type, &managed};
  tool.driver.cuPointerGetAttributes(asked.size(), asked.data(), answers.data(), address);
  if (managed != 0)
  {
    return location::managed;
  }
  return type == CU_MEMORYTYPE_DEVICE ? location::device
                                      : (type == CU_MEMORYTYPE_HOST ? location::pinned : location::pageable);
}

void add_rows(footprint& accesses, access_kind kind, operand memory, extent_3d extent)
{
  if (memory.pitch == extent.width)
  {
    extent = {extent.width * extent.height, 1, extent.depth};
  }
  for (std::uint64_t slice = 0; slice < extent.depth; ++slice)
  {
    for (std::uint64_t row = 0; row < extent.height; ++row)
    {
      const std::uint64_t begin = memory.address + (slice * memory.slice_pitch) + (row * memory.pitch);
      add_range(accesses, kind, {begin, begin + extent.width});
    }
  }
}

} // namespace

// What each kind of copy waits for is as cuda_runtime_api.h states it. Where that leaves it open, it is as measured
// with driver 580: a copy to pageable memory, between host buffers or with managed memory waits.
void transfer::add_copy(collector& tool, operand target, operand source, extent_3d extent, bool source_in_order)
{
  const location to   = location_of(tool, target.address);
  const location from = location_of(tool, source.address);
  const auto add      = [&](location where, access_kind kind, operand memory) {
    has_array_    = has_array_ || where == location::array;
    has_pageable_ = has_pageable_ || where == location::pageable;
    if (where != location::array && where != location::pageable)
    {
      add_rows(where == location::pinned ? pinned_ : device_, kind, memory, extent);
    }
  };
  add(source_in_order ? from : location::pageable, access_kind::read, source);
  add(to, access_kind::write, target);

  name_ = is_host(to) ? (is_host(from) ? "copy on the host" : "copy to host")
                      : (is_host(from) ? "copy to device" : "copy on the device");
  if (to == location::pageable || (is_host(to) && is_host(from)))
  {
    when_async_ = completion::everything;
  }
  if (to >= location::managed || from == location::managed || from == location::pinned)
  {
    when_blocking_ = completion::everything;
  }
  else if (from == location::pageable)
  {
    when_blocking_ = completion::earlier_work;
  }
}

void transfer::add_memset(collector& tool, operand target, extent_3d extent)
{
  when_blocking_ = location_of(tool, target.address) == location::device ? completion::nothing : completion::everything;
  add_graph_memset(tool, target, extent);
}

void transfer::add_graph_memset(collector& tool, operand target, extent_3d extent)
{
  kind_ = work_kind::memset;
  name_ = "memset";
  add_rows(tool.memory.pinned_allocation(target.address) ? pinned_ : device_, access_kind::write, target, extent);
}

void transfer::issue(collector& tool, id stream, id site, bool outlasts_call) const
{
  const auto lock = tool.session.lock();
  operation op    = make_operation(operation_kind::work, stream, 0, site);
  op.work_type    = kind_;
  op.name         = tool.session.name(name_);
  op.range        = tool.ranges.current();
  op.accesses     = device_;
  op.accesses.insert(op.accesses.end(), pinned_.begin(), pinned_.end());
  tool.session.emit(std::move(op));
  if (has_array_)
  {
    tool.session.count_unchecked(reason::arrays);
  }
  if (has_pageable_ && outlasts_call)
  {
    tool.session.count_unchecked(reason::pageable);
  }

  constexpr std::size_t most_watched_rows = 64;
  const bool can_watch                    = pinned_.size() <= most_watched_rows
                                         && std::none_of(pinned_.begin(), pinned_.end(), [](const access& each) { return each.mask; });
  if (outlasts_call && !can_watch)
  {
    tool.session.count_unchecked(reason::host_transfers);
  }
  for (const access& each : pinned_)
  {
    if (outlasts_call && can_watch && writes(each.kind))
    {
      tool.watch.watch_download(stream, each.range);
    }
    else if (outlasts_call && can_watch)
    {
      tool.watch.watch_upload(stream, each.range);
    }
    else if (writes(each.kind))
    {
      tool.watch.add_gpu_write(each.range);
    }
  }
}

} // namespace races
