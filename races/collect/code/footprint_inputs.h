// What decides which bytes a kernel touches, as its machine code tells.

#pragma once

#include "cubin.h"

namespace races
{

// Some of a kernel's arguments, in words of four bytes.
struct argument_words
{
  std::vector<bool> certain{};
  bool has_others = false; // The kernel indexes its arguments, so that any other word may be one too.

  [[nodiscard]] bool has(std::size_t word) const
  {
    return word < certain.size() && certain[word];
  }
};

// As it is initialised, it stands for code that we cannot follow.
struct footprint_inputs
{
  argument_words scalars{{}, true}; // Their values reach an address, or a choice of whether to access memory.
  argument_words data{{}, true}; // The same holds for what is loaded through them.
  argument_words outputs{}; // It can store through them.
};

footprint_inputs footprint_inputs_of(const cubin& image, std::string_view kernel);

} // namespace races
