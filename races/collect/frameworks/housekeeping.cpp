#include "housekeeping.h"

#include <sys/prctl.h>
#include <utility>

namespace races
{
namespace
{

bool is_cublas(const caller_list& stack)
{
  return !stack.empty() && stack.front()->is_in("libcublas");
}

// It keeps an upload's staging buffer until an event after that upload has completed.
bool is_cupy_pinned_pool(const caller_list& stack)
{
  return std::any_of(stack.begin(), stack.end(), [](const caller* each) {
    return each->is_in("pinned_memory.") && each->path.find("/cupy/") != std::string::npos;
  });
}

} // namespace

memory_owner housekeeping::begin_allocation()
{
  const caller_list stack = callers_.current();
  pytorch_.attach_if_among(stack);
  const bool is_pytorch =
    !stack.empty() && (stack.front()->is_in("libc10_cuda.") || stack.front()->is_in("libtorch_cuda."));
  const bool for_nccl = allocates_for_nccl(stack);
  if (is_pytorch || for_nccl || is_cublas(stack) || is_cupy_pinned_pool(stack))
  {
    has_libraries_ = true;
  }
  if (for_nccl)
  {
    return memory_owner::nccl;
  }
  return is_cublas(stack) ? memory_owner::cublas : memory_owner::program;
}

void housekeeping::add_allocation(const live_allocation& made)
{
  const auto lock = session_.lock();
  if (made.owner == memory_owner::cublas)
  {
    cublas_allocations_.insert(made.range.begin);
  }
}

void housekeeping::add_record(CUevent event)
{
  const byte_range upload = std::exchange(this_thread().latest_upload, {});
  if (pytorch_.follows_blocks())
  {
    pytorch_.add_record(callers_.current(), event);
  }
  const auto lock = session_.lock();
  uploads_.erase(event);
  if (!upload.empty())
  {
    uploads_.emplace(event, upload);
  }
}

void housekeeping::add_wait(id stream)
{
  if (pytorch_.follows_blocks() && nccl_.is_in_use())
  {
    pytorch_.add_wait(callers_.current(), stream);
  }
}

void housekeeping::forget(CUevent event)
{
  const auto lock = session_.lock();
  uploads_.erase(event);
}

// It polls to pass its workspace from one stream to another.
void housekeeping::reuse_cublas_memory(CUevent event)
{
  const auto lock = session_.lock();
  for (auto at = cublas_allocations_.begin(); at != cublas_allocations_.end();)
  {
    const std::optional<live_allocation> memory = memory_.find(*at);
    const bool is_live                          = memory && memory->owner == memory_owner::cublas;
    if (is_live)
    {
      watch_.reuse(memory->range, id_of(event));
    }
    at = is_live ? std::next(at) : cublas_allocations_.erase(at);
  }
}

bool housekeeping::add_query(CUevent event)
{
  if (!has_libraries_)
  {
    return false;
  }
  const caller_list stack = callers_.current();
  if (!stack.empty() && is_nccl(*stack.front())) // It is for NCCL's own memory, which is exempt.
  {
    return true;
  }
  if (is_cublas(stack))
  {
    reuse_cublas_memory(event);
    return true;
  }
  if (const auto lock = session_.lock(); is_cupy_pinned_pool(stack) && uploads_.count(event) != 0)
  {
    watch_.reuse(uploads_[event], id_of(event));
    return true;
  }
  return pytorch_.add_query(stack, event);
}

// PyTorch's backward threads work only while the caller of `backward` waits for them, and NCCL's keep to its memory.
void housekeeping::count_thread()
{
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  const caller_list stack = callers_.current();
  const auto start        = std::find_if(stack.rbegin(), stack.rend(), [](const caller* each) {
    return !each->is_in("libc.") && !each->is_in("libpthread") && !each->is_in("libstdc++");
  });
  if (std::string_view{name.data()}.rfind("pt_autograd", 0) == 0 || (start != stack.rend() && is_nccl(**start)))
  {
    return;
  }
  if (const int earlier = threads_++; earlier != 0)
  {
    session_.count_unchecked(reason::threads, earlier == 1 ? 2 : 1, sites_.current());
  }
}

bool housekeeping::is_in_math_library()
{
  const caller_list stack = callers_.current();
  return std::any_of(stack.begin(), stack.end(), [](const caller* function) {
    const std::array libraries{"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse"};
    return std::any_of(libraries.begin(), libraries.end(), [&](const char* each) { return function->is_in(each); });
  });
}

} // namespace races
