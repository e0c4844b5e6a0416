// A footprint in terms of the launch's pointer arguments, so that it can be applied to another launch.

#pragma once

#include "arguments.h"

namespace races
{

// A bit for each kind of access.
using kind_set = std::uint8_t;

constexpr kind_set bit_of(access_kind kind)
{
  return 1U << static_cast<unsigned>(kind);
}

constexpr kind_set writing_kinds =
  bit_of(access_kind::write) | bit_of(access_kind::atomic_write) | bit_of(access_kind::inferred_write);

struct touched_part
{
  access_kind kind;
  byte_range offsets;

  bool operator==(const touched_part& other) const
  {
    return kind == other.kind && offsets.begin == other.offsets.begin && offsets.end == other.offsets.end;
  }
};

// What one or more launches did to the buffer of one pointer. Pointers into the same buffer are not told apart.
struct pointer_use
{
  std::uint32_t word;
  std::uint32_t first_word; // Of the pointers into that buffer.
  std::uint64_t offset;
  std::uint64_t size; // Of the buffer.
  kind_set kinds  = 0;
  kind_set always = 0;
  std::vector<touched_part> parts{}; // They hold all that was touched. There are none if they have varied.
  bool is_exact = false; // They hold nothing else.

  // Whether the launch's pointer lies as this one did.
  [[nodiscard]] bool fits(const kernel_arguments& arguments) const;

  bool operator==(const pointer_use& other) const;
};

// In the order of their words.
using pointer_uses = std::vector<pointer_use>;

// Appends to `outside` the accesses that lie in no argument's buffer.
pointer_uses uses_in(const footprint& accesses, const kernel_arguments& arguments, footprint& outside);

// Null if there is none.
const pointer_use* use_at(const pointer_uses& uses, std::uint32_t word);

// Makes `known` hold for another launch too. Returns whether that touched a buffer in a new way, or other bytes than
// those that were exactly known.
bool widen(pointer_uses& known, const pointer_uses& seen, const kernel_arguments& arguments);

// Appends the use as it would be in another buffer. Unless it is exact and `is_same`, it becomes a guess.
void add_accesses(footprint& accesses, const pointer_use& use, const buffer& memory, bool is_same);

} // namespace races
