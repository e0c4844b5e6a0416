// Call stacks, each written once and then known by its number. The command turns addresses into lines.

#pragma once

#include "python_stack.h"
#include "stack_cache.h"

namespace races
{

// It starts at the frame `start`, if that is given: the instruction that faulted, or a return address.
struct native_stack
{
  explicit native_stack(const void* start = nullptr, bool is_return_address = false);

  std::array<void*, unwound_stack::deepest> frames;
  int first = 0;
  int end;
};

class call_sites
{
public:
  // Loads what a first stack would load, which is not safe in every callback.
  call_sites(session& state, stack_cache& stacks);

  // The thread's Python stack if it has one, or else its native stack, or the one given.
  id current(const native_stack* native = nullptr);

  // The same, but 0 for a Python program's thread that runs no Python code. Its native stack would be slow to get, and
  // would name none of the user's lines.
  id current_if_users();

  // For lines of GPU code, innermost first. It is 0 if there are none.
  id in_kernel(const std::vector<source_line>& lines);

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
  id python_site();

  session& session_;
  stack_cache& stacks_;
  python_interpreter python_;
  std::unordered_map<std::string, id> by_stack_;
  std::unordered_map<std::uint64_t, id> by_python_hash_;
  std::set<id> in_graph_trees_;
};

} // namespace races
