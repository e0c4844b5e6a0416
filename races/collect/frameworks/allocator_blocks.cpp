#include "allocator_blocks.h"

#include "../../../common/find_symbol.h"
#include "../../../common/python_calls.h"

#include <utility>

namespace races
{

namespace
{

buffer buffer_of(const lifetime& block, const live_allocation& memory)
{
  return {block.range, block.size, block.number, block.site, memory.is_shared()};
}

} // namespace

buffer& allocator_blocks::cached_at(std::uint64_t address)
{
  return by_start_[(address * 0x9E3779B97F4A7C15 >> 40U) % by_start_.size()];
}

void allocator_blocks::erase_blocks(byte_range range)
{
  blocks_.for_each(range, [&](byte_range, const lifetime_ptr& block) { cached_at(block->range.begin) = {}; });
  blocks_.erase(range);
}

// torch.compile also allocates in its graphs' pool outside a capture.
void allocator_blocks::add(
  byte_range block, std::uint64_t size, CUstream stream, const char* allocator, bool has_graph_pools)
{
  const std::optional<live_allocation> memory = memory_.find(block.begin);
  if (!memory || block.empty())
  {
    return;
  }
  const auto made = std::make_shared<lifetime>(lifetime{block, memory->kind, sites_.current_if_users()});
  made->stream = this_thread().allocating_stream = number_of_(stream, memory->context);
  made->has_default_stream = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;

  const auto lock = session_.lock();
  if (has_graph_pools && made->stream == 0)
  {
    graph_pools_.assign(memory->range, true);
  }
  made->allocator = session_.name(allocator);
  made->is_pooled =
    has_graph_pools && (graph_pools_.find(block.begin) != nullptr || sites_.is_in_graph_trees(made->site));
  made->may_be_pooled = has_graph_pools;
  made->size          = size != 0 ? std::min(size, block.size()) : block.size();
  made->number        = session_.new_id();
  if (!memory->has_blocks)
  {
    memory_.set_has_blocks(memory->range);
  }
  blocks_.assign(block, made);
  cached_at(block.begin) = buffer_of(*made, *memory);
  operation op = make_operation(operation_kind::allocate_block, made->is_pooled ? 0 : made->stream, 0, made->site);
  op.address   = block.begin;
  op.value     = block.size();
  op.requested = size != 0 ? made->size : 0;
  op.memory    = made->kind;
  op.name      = made->allocator;
  session_.emit(std::move(op));
}

// During a capture, PyTorch puts off the events for `record_stream`, so we cannot tell whether that was called.
void allocator_blocks::remove(std::uint64_t address)
{
  const id site                   = sites_.current_if_users();
  const auto lock                 = session_.lock();
  const lifetime_ptr* const found = blocks_.find(address);
  if (found == nullptr)
  {
    return;
  }
  const lifetime_ptr block = *found;
  blocks_.erase(block->range);
  cached_at(block->range.begin) = {};
  block->free_site              = site;
  if (block->stream == 0 || (!block->is_pooled && open_captures <= 0))
  {
    operation op = make_operation(operation_kind::free_block, 0, 0, site);
    op.address   = block->range.begin;
    op.value     = block->has_default_stream || block->stream == this_thread().allocating_stream ? 1 : 0;
    session_.emit(std::move(op));
  }
}

void allocator_blocks::end_allocation(std::uint64_t address)
{
  const std::optional<live_allocation> memory = memory_.find(address);
  std::vector<lifetime_ptr> ended;
  if (const auto lock = session_.lock(); memory)
  {
    blocks_.for_each(memory->range, [&](byte_range, const lifetime_ptr& block) { ended.push_back(block); });
    if (const auto entry = captured_allocations_.extract(memory->range.begin))
    {
      ended.push_back(entry.mapped());
    }
  }
  const id site   = ended.empty() ? 0 : sites_.current();
  const auto lock = session_.lock();
  for (const lifetime_ptr& each : ended)
  {
    each->free_site = site;
  }
}

// A block may span several allocations of an expandable segment, but none of those is freed while the block lives.
void allocator_blocks::forget(byte_range allocation)
{
  const auto lock = session_.lock();
  erase_blocks(allocation);
  graph_pools_.erase(allocation);
  captured_allocations_.erase(allocation.begin);
}

std::optional<buffer> allocator_blocks::buffer_at(std::uint64_t address)
{
  const auto lock = session_.lock();
  if (const buffer& cached = cached_at(address); cached.range.begin == address)
  {
    return cached;
  }
  const std::optional<live_allocation> memory = memory_.find(address);
  if (!memory)
  {
    return std::nullopt;
  }
  if (const lifetime_ptr* const block = blocks_.find(address))
  {
    return cached_at((*block)->range.begin) = buffer_of(**block, *memory);
  }
  return memory->has_blocks
         ? buffer{}
         : buffer{memory->range, memory->range.size(), memory->number, memory->site, memory->is_shared()};
}

lifetime_ptr allocator_blocks::lifetime_at(std::uint64_t address)
{
  const auto lock = session_.lock();
  if (const lifetime_ptr* const block = blocks_.find(address); block != nullptr && !(*block)->is_pooled)
  {
    return *block;
  }
  const std::optional<live_allocation> memory = memory_.find(address);
  if (!memory || memory->is_graphs || memory->is_registered)
  {
    return nullptr;
  }
  lifetime_ptr& known = captured_allocations_[memory->range.begin];
  return known        = known ? known : std::make_shared<lifetime>(lifetime{memory->range, memory->kind, memory->site});
}

// A program can also allocate in a graph's pool outside any capture, which only PyTorch knows.
void allocator_blocks::ask_about_pools(const std::vector<lifetime_ptr>& captured)
{
  constexpr const char* question = R"python(
import sys
segments = sys.modules["torch"].cuda.memory_snapshot()
(segment,) = (each for each in segments if 0 <= address - each["address"] < each["total_size"])
if segment["segment_pool_id"] == (0, 0):
    raise LookupError
)python";
  for (const lifetime_ptr& each : captured)
  {
    if (session_.with_lock([&] { return each->free_site && std::exchange(each->may_be_pooled, false); })
        && sites_.is_in_python() && run_python("address = " + std::to_string(each->range.begin) + question))
    {
      const auto lock = session_.lock();
      each->is_pooled = true;
    }
  }
}

// Without a pool for graphs, as in CuPy, a capture's temporary blocks are always free. That does harm once they are
// handed out again. torch.compile, on the other hand, replays a graph for new tensors that have the old addresses.
bool allocator_blocks::is_stale(const lifetime& captured, id launch_site) const
{
  if (!captured.free_site || captured.is_pooled)
  {
    return false;
  }
  bool has_owner = false;
  blocks_.for_each(captured.range,
                   [&](byte_range, const lifetime_ptr& owner) { has_owner = has_owner || owner->stream != 0; });
  const bool is_temporary = captured.allocator != 0 && captured.stream == 0;
  return has_owner ? !sites_.is_in_graph_trees(launch_site) : !is_temporary;
}

bool allocator_blocks::has_stale(const std::vector<lifetime_ptr>& captured, id launch_site)
{
  const auto lock = session_.lock();
  return std::any_of(
    captured.begin(), captured.end(), [&](const lifetime_ptr& each) { return is_stale(*each, launch_site); });
}

void allocator_blocks::tell_stale(const std::vector<lifetime_ptr>& captured, id launch_site)
{
  const auto lock = session_.lock();
  for (const lifetime_ptr& each : captured)
  {
    if (is_stale(*each, launch_site))
    {
      operation op = make_operation(operation_kind::stale_block, 0, 0, each->site);
      op.address   = each->range.begin;
      op.value     = each->range.size();
      op.memory    = each->kind;
      op.name      = each->allocator;
      op.free_site = *each->free_site;
      session_.emit(std::move(op));
    }
  }
}

} // namespace races
