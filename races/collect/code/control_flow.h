// Which of a function's instructions can run before or after which.

#pragma once

#include "instruction.h"

#include <functional>
#include <vector>

namespace races
{

// One for each instruction.
using instruction_set = std::vector<bool>;

class control_flow
{
public:
  explicit control_flow(const std::vector<instruction>& code);

  // What can run after any of `starts`, and those themselves. No path leads on from an instruction of `stops`. An
  // indirect branch is taken to reach all later code that nothing falls into.
  [[nodiscard]] instruction_set after(instruction_set starts, const instruction_set& stops = {}) const;

  [[nodiscard]] instruction_set from_entry(const instruction_set& stops = {}) const;

  // What can run before any of `ends`, and those themselves, by paths without indirect branches.
  [[nodiscard]] instruction_set before(instruction_set ends) const;

  // Whether a thread passes one of these, unless it leaves early with nothing stored.
  [[nodiscard]] bool is_unavoidable(const instruction_set& some) const;

  [[nodiscard]] instruction_set where(const std::function<bool(const instruction&)>& matches) const;

private:
  const std::vector<instruction>& code_;
  std::vector<std::vector<std::size_t>> successors_;
  std::vector<std::vector<std::size_t>> predecessors_;
};

} // namespace races
