// Call stacks, each written once and then known by its number. The command turns addresses into lines.

#pragma once

#include "python_stack.h"
#include "stack_cache.h"

#include <array>
#include <set>

namespace common
{

// It starts at the frame `start`, if that is given: the instruction that faulted, or a return address.
struct native_stack
{
  explicit native_stack(const void* start = nullptr, bool is_return_address = false);

  std::array<void*, unwound_stack::deepest> frames;
  int first = 0;
  int end;
};

// The step of a backward pass that a thread is running.
struct backward_step
{
  const char* node = nullptr; // The mangled name of its class. It is null outside a backward pass.
  id forward       = 0; // The site of its forward operator.
};

class call_sites
{
public:
  // Loads what a first stack would load, which is not safe in every callback.
  call_sites(site_owner& owner, stack_cache& stacks);

  // The thread's Python stack if it has one, or else its native stack, or the one given.
  id current(const native_stack* native = nullptr);

  // The same, but with no frames for a Python program's thread that runs no Python code. Its native stack would be slow
  // to get, and would name none of the user's lines.
  id current_if_users();

  // It is 0 for a thread that runs no Python code.
  id python_site();

  // From now on, a site in a backward pass also tells its step.
  void follow_backward_passes(backward_step (*current_step)())
  {
    current_step_ = current_step;
  }

  // For lines of GPU code, innermost first. It is 0 if there are none.
  id in_kernel(const std::vector<source_line>& lines);

  [[nodiscard]] const python_interpreter& python() const
  {
    return python_;
  }

  // Whether the thread is running Python code.
  [[nodiscard]] bool is_in_python() const
  {
    return python_.stack_hash() != 0;
  }

  // Whether torch.compile was managing its graphs' memory there.
  [[nodiscard]] bool is_in_graph_trees(id site) const;

private:
  template <class Frame, class Describe>
  id site_for(const std::string& key, const std::vector<Frame>& frames, Describe describe);
  id stack_site(const native_stack* native);
  id with_backward_step(id stack);

  site_owner& owner_;
  stack_cache& stacks_;
  python_interpreter python_;
  std::unordered_map<std::string, id> by_stack_;
  std::unordered_map<std::uint64_t, id> by_python_hash_;
  std::set<id> in_graph_trees_;
  std::atomic<backward_step (*)()> current_step_{nullptr};
  std::map<std::tuple<id, const char*, id>, id> by_step_;
  id last_site_ = 0;
};

} // namespace common
