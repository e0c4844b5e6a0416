// Native stacks, each unwound only once.
//
// A return address tells how large its function's frame is, and so where the next one lies. A stack is therefore the
// same as an earlier one if it begins at the same address and holds the same return addresses in the same places.

#pragma once

#include "site_owner.h"

#include <atomic>
#include <map>
#include <memory>
#include <unordered_map>

namespace common
{

struct unwound_stack
{
  static constexpr std::size_t deepest = 48;

  std::vector<void*> frames; // Innermost first.
  std::atomic<id> site{0}; // Once it has been given one.
};

class stack_cache
{
public:
  explicit stack_cache(site_owner& owner)
      : owner_(owner)
  {}

  // It may take the loader's lock.
  [[gnu::noinline]] std::shared_ptr<unwound_stack> current();

private:
  using slot = void* const*;

  // Most frames have only one caller, so a stack's frames lie side by side.
  struct frame
  {
    slot next                  = nullptr; // Where the next return address lies. It is null at the end of a stack.
    const void* first_caller   = nullptr;
    std::uint32_t first_number = 0;
    bool has_varying_size      = false;
  };

  [[nodiscard]] std::shared_ptr<unwound_stack> find(const void* start) const;
  void add(const void* start, const std::vector<slot>& slots, const std::shared_ptr<unwound_stack>& stack);

  site_owner& owner_;
  std::unordered_map<const void*, std::size_t> starts_;
  std::vector<frame> frames_;
  std::map<std::pair<std::size_t, const void*>, std::size_t> other_callers_;
  std::unordered_map<std::size_t, std::shared_ptr<unwound_stack>> ends_;
};

} // namespace common
