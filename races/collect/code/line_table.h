// The source lines of a module that was compiled with -lineinfo or -G. The symbol reader that the command uses for
// host code needs more than such a module has.

#pragma once

#include "../../../common/python_stack.h"
#include "cubin.h"

namespace races
{

class line_table
{
public:
  // It copies what it needs.
  explicit line_table(const cubin& image);

  [[nodiscard]] bool empty() const
  {
    return sequences_.empty();
  }

  // For an offset in the function's code: its line, and those into which that is inlined.
  [[nodiscard]] std::vector<common::source_line> lines_at(const std::string& function, std::uint64_t offset) const;

private:
  std::string program_;
  std::map<std::string, std::uint64_t, std::less<>> sequences_; // Where the program gives each function's address.
};

} // namespace races
