#include "transfer.h"

#include "collector.h"

namespace races
{
namespace
{

enum class memory_side
{
  array,
  device,
  managed,
  pinned,
  pageable
};

bool is_host(memory_side where)
{
  return where >= memory_side::pinned;
}

memory_side location_of(collector& tool, std::uint64_t address)
{
  if (address == 0)
  {
    return memory_side::array;
  }
  unsigned type    = 0;
  unsigned managed = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
  std::array<void*, 2> answers{&type, &managed};
  tool.driver.cuPointerGetAttributes(asked.size(), asked.data(), answers.data(), address);
  if (managed != 0)
  {
    return memory_side::managed;
  }
  return type == CU_MEMORYTYPE_DEVICE ? memory_side::device
                                      : (type == CU_MEMORYTYPE_HOST ? memory_side::pinned : memory_side::pageable);
}

} // namespace

void transfer::add_rows(access_kind kind, operand memory, extent_3d extent, bool is_hosts)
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
      add_range(accesses_, kind, {begin, begin + extent.width});
      if (is_hosts && extent.width != 0 && host_rows_.size() <= host_watch::most_watches)
      {
        host_rows_.push_back({kind, {begin, begin + extent.width}, nullptr});
      }
    }
  }
}

// What each kind of copy waits for is as cuda_runtime_api.h states it. Where that leaves it open, it is as measured
// with driver 580: a copy to pageable memory, between host buffers or with managed memory waits. A copy with
// attributes to pageable memory does not.
void transfer::add_copy(
  collector& tool, operand target, operand source, extent_3d extent, std::optional<CUmemcpySrcAccessOrder> order)
{
  const memory_side to   = location_of(tool, target.address);
  const memory_side from = location_of(tool, source.address);
  const bool in_order    = order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
  const auto add         = [&](memory_side where, access_kind kind, operand memory) {
    const bool is_watched =
      where == memory_side::pinned || (where == memory_side::pageable && in_order && !writes(kind));
    has_array_    = has_array_ || where == memory_side::array;
    has_pageable_ = has_pageable_ || where == memory_side::pageable;
    if (where == memory_side::device || where == memory_side::managed || is_watched)
    {
      add_rows(kind, memory, extent, is_watched);
    }
    if (where == memory_side::managed)
    {
      managed_.push_back(memory.address);
    }
    if (where == memory_side::pageable && (is_watched || writes(kind)))
    {
      const std::uint64_t last_row = ((extent.depth - 1) * memory.slice_pitch) + ((extent.height - 1) * memory.pitch);
      pageable_.push_back({kind, {memory.address, memory.address + last_row + extent.width}, nullptr});
    }
  };
  if (!order || in_order)
  {
    add(from, access_kind::read, source);
  }
  add(to, access_kind::write, target);
  has_late_pageable_ =
    has_late_pageable_ || order == CU_MEMCPY_SRC_ACCESS_ORDER_ANY || (order && to == memory_side::pageable);

  const std::optional<live_allocation> target_memory = tool.memory.find(target.address);
  const std::optional<live_allocation> source_memory = tool.memory.find(source.address);
  if (to == memory_side::device && from == memory_side::device && target_memory && source_memory
      && target_memory->context != source_memory->context)
  {
    peer_contexts_ = {target_memory->context, source_memory->context};
    peer_contexts_.erase(nullptr);
  }

  name_ = is_host(to) ? (is_host(from) ? "copy on the host" : "copy to host")
                      : (is_host(from) ? "copy to device" : "copy on the device");
  if (!order && (to == memory_side::pageable || (is_host(to) && is_host(from))))
  {
    when_async_ = completion::everything;
  }
  if (to >= memory_side::managed || from == memory_side::managed || from == memory_side::pinned)
  {
    when_blocking_ = completion::everything;
  }
  else if (from == memory_side::pageable)
  {
    when_blocking_ = completion::earlier_work;
  }
}

void transfer::add_memset(collector& tool, operand target, extent_3d extent, bool is_zero)
{
  when_blocking_ =
    location_of(tool, target.address) == memory_side::device ? completion::nothing : completion::everything;
  add_graph_memset(tool, target, extent, is_zero);
}

void transfer::add_graph_memset(collector& tool, operand target, extent_3d extent, bool is_zero)
{
  kind_    = work_kind::memset;
  name_    = "memset";
  is_zero_ = is_zero;
  if (const std::optional<live_allocation> memory = tool.memory.shared_allocation(target.address);
      memory && memory->kind == memory_kind::managed)
  {
    managed_.push_back(target.address);
  }
  add_rows(access_kind::write, target, extent, tool.memory.pinned_allocation(target.address).has_value());
}

void transfer::add_other(collector& tool, const char* name, access_kind kind, byte_range range)
{
  name_ = name;
  add_rows(kind, {range.begin}, {range.size()}, tool.memory.pinned_allocation(range.begin).has_value());
}

void transfer::issue(collector& tool, id stream, id site, bool outlasts_call, bool can_watch_managed) const
{
  this_thread().has_worked = true;

  const auto lock = tool.session.lock();
  operation op    = make_operation(operation_kind::work, stream, 0, site);
  op.work_type    = kind_;
  op.name         = tool.session.name(name_);
  op.range        = tool.ranges.current();
  op.value        = is_zero_ ? 1 : 0;
  op.accesses     = accesses_;
  tool.collectives.remove_own_memory(op.accesses);
  tool.session.emit(std::move(op));
  if (outlasts_call && !managed_.empty())
  {
    const std::vector<byte_range> watched =
      can_watch_managed ? tool.kernels.watch(managed_) : std::vector<byte_range>{};
    tool.kernels.add_user(watched, tool.session.model().latest());
    tool.session.count_unchecked(reason::host_kernels, watched.empty() ? 1 : 0);
  }
  for (const access& each : pageable_)
  {
    if (writes(each.kind))
    {
      tool.watch.drop_uploads_in(each.range);
    }
    else
    {
      tool.memory.add_pageable(each.range);
    }
  }
  if (has_array_)
  {
    tool.session.count_unchecked(reason::arrays);
  }
  if (has_late_pageable_)
  {
    tool.session.count_unchecked(reason::pageable);
  }

  footprint rows = host_rows_;
  tool.collectives.remove_own_memory(rows);
  this_thread().latest_upload = rows.size() == 1 && !writes(rows.front().kind) ? rows.front().range : byte_range{};
  for (const access& each : rows)
  {
    if (outlasts_call && writes(each.kind))
    {
      tool.watch.watch_download(stream, each.range);
    }
    else if (outlasts_call)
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
