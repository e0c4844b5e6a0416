// Which kernels depend on the module that they are launched from. Any other does the same in a copy of that module.

#pragma once

#include "cubin.h"
#include "instruction.h"

#include <set>

namespace races
{

class module_state
{
public:
  explicit module_state(const cubin& image);

  // Whether the function itself uses a variable, takes a function's address, or may call through such an address.
  // `references` are the symbols in its code, by offset.
  [[nodiscard]] bool is_used_by(std::string_view function,
                                const std::vector<instruction>& code,
                                const std::map<std::uint64_t, std::string_view>& references) const;

  // Whether a copy of the module would have managed variables or unbound textures, or take much memory for its
  // variables.
  [[nodiscard]] bool forbids_copy() const
  {
    return forbids_copy_;
  }

private:
  std::set<std::string_view> own_symbols_; // Those whose addresses or contents would differ in a copy.
  std::set<std::uint64_t> own_addresses_; // Where they are in the bank of addresses.
  bool has_constants_         = false;
  bool has_function_pointers_ = false;
  bool forbids_copy_          = false;
};

} // namespace races
