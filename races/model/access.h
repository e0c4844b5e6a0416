// The bytes that an operation reads and writes.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace races
{

enum class access_kind
{
  read,
  write,
  atomic_read, // Volatile accesses count as atomic.
  atomic_write,
  inferred_write,
  possible_read, // The kernel's code can read these bytes of constant memory.
  partial_read, // It reads some of these for certain. They are among its possible reads too.
  guessed_read, // These four are like the first four, for an unmarked launch that may touch any part of this buffer.
  guessed_write,
  guessed_atomic_read,
  guessed_atomic_write,
  likely_part, // Of such a buffer: its earlier launches have touched no other part.
  certain_guess, // Such a buffer, of which it touches some part for certain, in each way that is guessed.
  count
};

constexpr bool writes(access_kind kind)
{
  return kind == access_kind::write || kind == access_kind::atomic_write || kind == access_kind::inferred_write
      || kind == access_kind::guessed_write || kind == access_kind::guessed_atomic_write;
}

constexpr bool is_atomic(access_kind kind)
{
  return kind == access_kind::atomic_read || kind == access_kind::atomic_write
      || kind == access_kind::guessed_atomic_read || kind == access_kind::guessed_atomic_write;
}

constexpr bool is_guess(access_kind kind)
{
  return kind >= access_kind::guessed_read && kind <= access_kind::guessed_atomic_write;
}

struct byte_range
{
  std::uint64_t begin = 0;
  std::uint64_t end   = 0;

  [[nodiscard]] bool empty() const
  {
    return begin >= end;
  }

  [[nodiscard]] std::uint64_t size() const
  {
    return empty() ? 0 : end - begin;
  }

  [[nodiscard]] bool contains(byte_range other) const
  {
    return within(other).size() == other.size();
  }

  [[nodiscard]] byte_range within(byte_range other) const
  {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }

  [[nodiscard]] bool overlaps(byte_range other) const
  {
    return !within(other).empty();
  }
};

constexpr byte_range everywhere{0, ~std::uint64_t{0}};

// For filters with one place for each region of 2^shift bytes, modulo `places`. Calls `visit(place)` for the
// range's regions until that returns true, and returns whether it did.
template <class Visit>
bool any_region(byte_range range, unsigned shift, std::size_t places, Visit visit)
{
  const std::uint64_t first = range.begin >> shift;
  for (std::uint64_t at = first; !range.empty() && at <= (range.end - 1) >> shift && at < first + places; ++at)
  {
    if (visit(at % places))
    {
      return true;
    }
  }
  return false;
}

// Scattered bytes are kept as a bit for each byte of an aligned block.
constexpr std::uint64_t block_size = 4096;
using block_mask                   = std::array<std::uint64_t, block_size / 64>;

constexpr std::uint64_t block_of(std::uint64_t address)
{
  return address & ~(block_size - 1);
}

// Calls `visit(begin, end)` for the runs of set bits in an array of words, in order. A run may come in adjacent pieces.
template <class Words, class Visit>
void for_each_run(const Words& words, Visit visit)
{
  std::uint32_t first = 0;
  for (const auto each : words)
  {
    for (std::uint64_t word = each; word != 0;)
    {
      const unsigned begin      = __builtin_ctzll(word);
      const std::uint64_t above = word + (std::uint64_t{1} << begin);
      visit(first + begin, first + (above != 0 ? __builtin_ctzll(above) : 64));
      word &= above;
    }
    first += 8 * sizeof each;
  }
}

// The part of `range` that lies in the block that begins at `block`.
block_mask mask_of(byte_range range, std::uint64_t block);

struct access
{
  access_kind kind = access_kind::read;
  byte_range range;
  std::shared_ptr<block_mask> mask; // If there is one, the range is one block, and only these bytes are touched.
};

struct common_bytes
{
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

common_bytes bytes_in(const access& touched);

// The bytes that both touch, with the kind of the first. Nothing if there are none.
std::optional<access> intersection(const access& touched, const access& other);

using footprint = std::vector<access>;

// Whether any of the accesses touches a byte of the range.
bool touches(const footprint& accesses, byte_range range);

// Appends the bytes of `touched` that `other` does not touch. If `other` has a mask, `touched` lies within its block.
void add_difference(footprint& accesses, const access& touched, const access& other);

// Removes a range's bytes.
void subtract(footprint& accesses, byte_range range);

// Appends a range. Ranges that come in ascending order are merged, into masks where a block has many.
void add_range(footprint& accesses, access_kind kind, byte_range range);

} // namespace races
