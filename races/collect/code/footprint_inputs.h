// What decides which bytes a kernel touches, as its machine code tells.

#pragma once

#include "cubin.h"

namespace races
{

// A larger argument is a large structure. Those are often filled only in part.
constexpr std::size_t most_plain_bytes = 256;

// Some bytes of a kernel's arguments.
struct argument_part
{
  std::vector<std::uint64_t> masks{}; // For each 8-byte word.
  bool has_others = false; // The kernel indexes its arguments, so that any other byte may be one too.

  [[nodiscard]] std::uint64_t mask(std::size_t word) const
  {
    return word < masks.size() ? masks[word] : 0;
  }

  [[nodiscard]] bool has(std::size_t word) const
  {
    return mask(word) != 0;
  }
};

// As it is initialised, it stands for code that we cannot follow.
struct footprint_inputs
{
  argument_part scalars{{}, true}; // Their values reach an address, or a choice of whether to access memory or to wait.
  argument_part data{{}, true}; // The same holds for what is loaded through them.
  argument_part targets{{}, true}; // What it touches through them may depend on that data.
  argument_part outputs{}; // It can store through them.
  argument_part addresses{}; // It can load from just there.
};

footprint_inputs footprint_inputs_of(const cubin& image, std::string_view kernel);

} // namespace races
