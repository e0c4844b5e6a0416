#include "pytorch.h"

#include "../../../common/autograd.h"
#include "../../../common/find_symbol.h"
#include "../../../common/imports.h"

#include <cstring>
#include <dlfcn.h>
#include <typeinfo>
#include <utility>

namespace races
{
namespace
{

// c10::DataPtr. What matters is that it begins with the address, and is returned through memory.
struct data_pointer
{
  ~data_pointer() {} // NOLINT(modernize-use-equals-default): A trivial one could be copied.

  void* data;
  std::array<void*, 3> rest;
};

// c10::cuda::CUDAStream, which is returned in two registers.
struct stream_words
{
  std::array<std::uint64_t, 2> words;
};

// PyTorch's calls carry nothing of ours.
struct
{
  pytorch* blocks;
  session* state;
  void (*report_memory)(void*, std::int64_t, std::size_t, std::size_t, std::uint16_t);
  data_pointer (*allocate_pinned_block)(void*, std::size_t);
  data_pointer (*allocate_block)(void*, std::size_t);
  stream_words (*current_stream)(std::int8_t device);
  CUstream (*handle_of)(const stream_words*);
} hooked;

// A c10::Device has its type in the low byte, and its index in the high one.
std::optional<CUstream> current_stream(std::uint16_t device)
{
  if (hooked.current_stream == nullptr || hooked.handle_of == nullptr)
  {
    return std::nullopt;
  }
  const stream_words stream = hooked.current_stream(static_cast<std::int8_t>(device >> 8U));
  return hooked.handle_of(&stream);
}

void report_memory(void* block, std::int64_t change, std::size_t allocated, std::size_t reserved, std::uint16_t device)
{
  const auto follow = [&] {
    const byte_range range{id_of(block), id_of(block) + std::abs(change)};
    return change > 0 ? hooked.blocks->block_allocated(range, current_stream(device))
                      : hooked.blocks->block_freed(range);
  };
  hooked.state->guarded(std::cref(follow));
  hooked.report_memory(block, change, allocated, reserved, device);
}

// A block may be larger than its tensor.
data_pointer allocate_block(void* allocator, std::size_t size)
{
  struct scope
  {
    ~scope()
    {
      this_thread().requested_bytes = 0;
    }
  } const inside;
  this_thread().requested_bytes = size;
  return hooked.allocate_block(allocator, size);
}

data_pointer allocate_pinned_block(void* allocator, std::size_t size)
{
  struct scope
  {
    bool was_inside = std::exchange(this_thread().in_pinned_allocator, true);

    ~scope()
    {
      this_thread().in_pinned_allocator = was_inside;
    }
  } const inside;
  data_pointer block = hooked.allocate_pinned_block(allocator, size);
  hooked.state->guarded([&] { hooked.blocks->pinned_block_allocated({id_of(block.data), id_of(block.data) + size}); });
  return block;
}

constexpr std::int8_t cuda_device = 1;

// In c10::Allocator, `allocate` is the first virtual function after the two destructors.
template <class Function>
bool hook_allocate(void** const* allocator, const char* type_name, Function ours, Function& original)
{
  const auto* const type = allocator != nullptr ? static_cast<const std::type_info*>((*allocator)[-1]) : nullptr;
  if (type == nullptr || std::strstr(type->name(), type_name) == nullptr)
  {
    return false;
  }
  original = reinterpret_cast<Function>((*allocator)[2]);
  return replace_pointer(&(*allocator)[2], reinterpret_cast<void*>(ours));
}

bool hook_device_allocator(void* library)
{
  if (void* const getter = dlsym(library, "_ZN3c1012GetAllocatorERKNS_10DeviceTypeE"))
  {
    hook_allocate(reinterpret_cast<void*** (*)(const std::int8_t&)>(getter)(cuda_device),
                  "NativeCachingAllocator",
                  &allocate_block,
                  hooked.allocate_block);
  }
  constexpr const char* symbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
  hooked.report_memory         = reinterpret_cast<decltype(hooked.report_memory)>(dlsym(library, symbol));
  hooked.current_stream =
    reinterpret_cast<decltype(hooked.current_stream)>(dlsym(library, "_ZN3c104cuda20getCurrentCUDAStreamEa"));
  hooked.handle_of = reinterpret_cast<decltype(hooked.handle_of)>(dlsym(library, "_ZNK3c104cuda10CUDAStream6streamEv"));
  return hooked.report_memory != nullptr && redirect_import(library, symbol, reinterpret_cast<void*>(report_memory));
}

bool hook_pinned_allocator(void* library)
{
  void* getter = dlsym(library, "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE");
  getter       = getter != nullptr ? getter : dlsym(library, "_ZN2at4cuda23getCachingHostAllocatorEv"); // Up to 2.7.
  void** const* const allocator =
    getter != nullptr ? reinterpret_cast<void*** (*)(std::int8_t)>(getter)(cuda_device) : nullptr;
  return hook_allocate(allocator, "HostAllocator", &allocate_pinned_block, hooked.allocate_pinned_block);
}

// The library's other calls of the driver are made by the first function that is called in it. A free has only two
// frames there, since its entry points end in jumps.
bool is_device_allocator(const caller_list& stack)
{
  return stack.size() >= 2 && stack[0]->is_in("libc10_cuda.") && stack[1]->is_in("libc10_cuda.");
}

// With pinned_use_background_threads, it polls on a thread of its own.
bool is_pinned_allocator(const caller_list& stack)
{
  const auto outside = std::find_if_not(stack.begin(), stack.end(), [](const caller* each) {
    return each->is_in("libtorch_cuda.") || (each->is_in("libc10.") && each->function.empty());
  });
  return this_thread().in_pinned_allocator
      || (outside != stack.begin() && outside != stack.end() && (*outside)->is_named("ThreadPool9main_loop"));
}

bool is_watchdog(const caller_list& stack)
{
  return std::any_of(stack.begin(), stack.end(), [](const caller* each) {
    return each->is_named("ProcessGroupNCCL") && (each->is_named("Watchdog") || each->is_named("watchdog"));
  });
}

} // namespace

void pytorch::attach_if_among(const caller_list& stack)
{
  const auto attach = [&](const char* name, std::atomic<bool>& has_tried, std::atomic<bool>& follows, auto hook) {
    if (!stack.empty() && stack.front()->is_in(name) && !has_tried.exchange(true))
    {
      hooked.blocks       = this;
      hooked.state        = &session_;
      void* const library = dlopen(stack.front()->path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
      follows             = library != nullptr && hook(library);
      dlerror(); // A symbol that we missed is not the program's error.
    }
  };
  attach("libc10_cuda.", has_tried_blocks_, follows_blocks_, [&](void* library) {
    const bool is_hooked = hook_device_allocator(library);
    follow_autograd(session_, sites_);
    session_.count_unchecked(reason::allocator_blocks,
                             is_hooked && hooked.current_stream != nullptr && hooked.handle_of != nullptr ? 0 : 1);
    return is_hooked;
  });
  attach("libtorch_cuda.", has_tried_pinned_blocks_, follows_pinned_blocks_, hook_pinned_allocator);
}

void pytorch::add_record(const caller_list& stack, CUevent event)
{
  const auto lock = session_.lock();
  events_with_a_block_.erase(event);
  if (is_device_allocator(stack))
  {
    std::vector<CUevent>& events = events_of_next_free_[&this_thread()];
    if (constexpr std::size_t most_streams = 256;
        events.size() == most_streams) // With cudaMallocAsync, no free is told.
    {
      events.clear();
    }
    events.push_back(event);
  }
}

// Before an asynchronous collective, a process group makes its own stream wait for the caller's.
void pytorch::add_wait(const caller_list& stack, id stream)
{
  const auto group = std::find_if(stack.begin(), stack.end(), [](const caller* each) {
    return !each->is_in("libtorch_cuda.") || each->is_named("ProcessGroupNCCL");
  });
  if (group != stack.end() && (*group)->is_in("libtorch_cuda.") && !(*group)->is_named("WorkNCCL"))
  {
    const auto lock = session_.lock();
    finished_collectives_.try_emplace(stream);
  }
}

bool pytorch::add_query(const caller_list& stack, CUevent event)
{
  const bool is_pinned = is_pinned_allocator(stack);
  const bool is_device = is_device_allocator(stack);
  if (!is_pinned && !is_device && !is_watchdog(stack))
  {
    return false;
  }
  const auto lock = session_.lock();
  if (!(is_pinned ? follows_pinned_blocks_ : follows_blocks_))
  {
    session_.count_unchecked(reason::library_queries);
    return false;
  }
  if (is_pinned)
  {
    session_.join(pinned_allocator_events_, id_of(event));
  }
  else if (is_device && events_with_a_block_.count(event) == 0)
  {
    session_.join(other_allocator_events_, id_of(event));
  }
  else if (const auto found = finished_collectives_.find(session_.model().stream_of(id_of(event)));
           !is_device && found != finished_collectives_.end())
  {
    session_.join(found->second, id_of(event));
  }
  return true;
}

void pytorch::block_allocated(byte_range block, std::optional<CUstream> stream)
{
  if (stream)
  {
    blocks_.add(block, this_thread().requested_bytes, *stream, "PyTorch", true);
  }
  const auto lock = session_.lock();
  events_of_next_free_.erase(&this_thread());
  if (other_allocator_events_ && !session_.host_knows(*other_allocator_events_))
  {
    session_.emit_on(block, operation_kind::reuse, *other_allocator_events_);
  }
}

// Nobody is given the block before its events have completed, so the order can be stated now, whenever that will be.
void pytorch::block_freed(byte_range block)
{
  auto lock = session_.lock();
  if (const auto events = events_of_next_free_.extract(&this_thread()))
  {
    for (CUevent event : events.mapped())
    {
      events_with_a_block_.insert(event);
      session_.emit_on(block, operation_kind::reuse, id_of(event));
    }
  }
  for (const auto& [stream, finished] : finished_collectives_)
  {
    if (finished && !session_.host_knows(*finished))
    {
      session_.emit_on(block, operation_kind::reuse, *finished, stream);
    }
  }
  lock.unlock();
  blocks_.remove(block.begin);
}

void pytorch::pinned_block_allocated(byte_range block)
{
  operation op    = make_operation(operation_kind::allocate_block, 0, 0, sites_.current_if_users());
  const auto lock = session_.lock();
  op.address      = block.begin;
  op.value = op.requested = block.size();
  op.memory               = memory_kind::pinned;
  op.name                 = session_.name("PyTorch");
  session_.emit(std::move(op));
  if (pinned_allocator_events_ && !block.empty())
  {
    watch_.reuse(block, *pinned_allocator_events_);
  }
}

} // namespace races
