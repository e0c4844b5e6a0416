#include "nccl.h"

namespace races
{

bool allocates_for_nccl(const caller_list& stack)
{
  const auto outside = std::find_if_not(stack.begin(), stack.end(), [](const caller* each) { return is_nccl(*each); });
  return outside != stack.begin() && !(*std::prev(outside))->is_named("ncclMemAlloc");
}

bool is_collective(std::string_view kernel)
{
  const std::array starts{"ncclKernel", "ncclDevKernel", "ncclSymDevKernel", "ncclSymkDevKernel"};
  const std::string_view name = kernel.substr(std::min(kernel.find_first_not_of("_Z0123456789"), kernel.size()));
  return std::any_of(starts.begin(), starts.end(), [&](const char* each) { return name.rfind(each, 0) == 0; });
}

void nccl::add_allocation(const live_allocation& made)
{
  const auto lock = session_.lock();
  if (made.owner == memory_owner::nccl)
  {
    is_in_use_ = true;
    own_.assign(made.range, true);
  }
  else if (is_in_use_)
  {
    own_.erase(made.range);
  }
}

void nccl::add_shared_buffer(std::uint64_t address)
{
  const auto lock = session_.lock();
  shares_buffers_ = shares_buffers_ || own_.find(address) == nullptr;
}

void nccl::remove_own_memory(footprint& accesses) const
{
  if (!is_in_use_)
  {
    return;
  }
  const auto lock = session_.lock();
  footprint kept;
  for (const access& touched : accesses)
  {
    footprint rest{touched};
    own_.for_each(touched.range, [&](byte_range part, bool) { subtract(rest, part); });
    kept.insert(kept.end(), rest.begin(), rest.end());
  }
  accesses = std::move(kept);
}

// Its accesses are volatile, but no program means them as atomic. A peer's buffers are ordered by that peer's kernel,
// through flags. If NCCL is linked statically, we do not know its own memory, and its pinned memory holds such flags.
bool nccl::keep_buffers(footprint& accesses, CUcontext context)
{
  const auto lock = session_.lock();
  bool is_whole   = is_in_use_ && !shares_buffers_;
  bool has_buffer = false;
  footprint buffers;
  for (const access& touched : accesses)
  {
    footprint rest{{writes(touched.kind) ? access_kind::write : access_kind::read, touched.range, touched.mask}};
    memory_.for_each(touched.range, [&](byte_range part, const live_allocation& memory) {
      if (memory.kind == memory_kind::pinned ? !is_in_use_ : memory.context != nullptr && memory.context != context)
      {
        subtract(rest, part);
        is_whole = false;
      }
      has_buffer = true;
    });
    has_buffer = has_buffer || writes(touched.kind); // It may have been freed since.
    buffers.insert(buffers.end(), rest.begin(), rest.end());
  }
  accesses = std::move(buffers);
  return is_whole && has_buffer;
}

} // namespace races
