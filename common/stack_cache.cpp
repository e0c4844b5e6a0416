#include "stack_cache.h"

#include <unwind.h>

namespace common
{

std::shared_ptr<unwound_stack> stack_cache::find(const void* start) const
{
  const auto first = starts_.find(start);
  if (first == starts_.end())
  {
    return nullptr;
  }
  for (std::size_t at = first->second; !frames_[at].has_varying_size;)
  {
    const frame& known = frames_[at];
    if (known.next == nullptr)
    {
      return ends_.at(at);
    }
    if (*known.next == known.first_caller)
    {
      at = known.first_number;
      continue;
    }
    const auto other = other_callers_.find({at, *known.next});
    if (other == other_callers_.end())
    {
      break;
    }
    at = other->second;
  }
  return nullptr;
}

void stack_cache::add(const void* start, const std::vector<slot>& slots, const std::shared_ptr<unwound_stack>& stack)
{
  if (constexpr std::size_t most_frames = 1U << 18U; frames_.size() > most_frames)
  {
    starts_.clear();
    frames_.clear();
    other_callers_.clear();
    ends_.clear();
  }
  std::size_t at = starts_.try_emplace(start, frames_.size()).first->second;
  for (const slot next : slots)
  {
    if (at == frames_.size())
    {
      frames_.push_back({next, *next, static_cast<std::uint32_t>(at + 1)});
    }
    frame& known = frames_[at];
    known.has_varying_size |= known.next != next;
    if (known.has_varying_size)
    {
      return;
    }
    at = *next == known.first_caller ? known.first_number
                                     : other_callers_.try_emplace({at, *next}, frames_.size()).first->second;
  }
  frames_.resize(std::max(frames_.size(), at + 1));
  ends_[at] = stack;
}

std::shared_ptr<unwound_stack> stack_cache::current()
{
  const void* const start = __builtin_frame_address(0);
  if (std::shared_ptr<unwound_stack> known = owner_.with_lock([&] { return find(start); }))
  {
    return known;
  }
  struct unwinding
  {
    const void* start;
    std::shared_ptr<unwound_stack> stack = std::make_shared<unwound_stack>();
    std::vector<slot> slots{};
    bool is_plain = true; // Each return address lies just below its caller's frame, as on x86-64.
  } found{start};
  const auto take = [](_Unwind_Context* context, void* data) {
    auto& so_far        = *static_cast<unwinding*>(data);
    void* const address = reinterpret_cast<void*>(_Unwind_GetIP(context));
    const slot place    = reinterpret_cast<slot>(_Unwind_GetCFA(context)) - 1;
    if (address != nullptr && (place > so_far.start || !so_far.slots.empty()))
    {
      so_far.stack->frames.push_back(address);
      so_far.slots.push_back(place);
      so_far.is_plain = so_far.is_plain && *place == address;
    }
    return so_far.slots.size() < unwound_stack::deepest ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(take, &found);
  if (const auto lock = owner_.lock(); found.is_plain)
  {
    add(start, found.slots, found.stack);
  }
  return found.stack;
}

} // namespace common
