// The layout of a tensor map. NVIDIA does not document it, so it is checked against the driver before use.

#pragma once

#include "table.h"

namespace races::device
{

RACES_SHARED constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value)
{
  hash = (hash ^ value) * 0x9E3779B97F4A7C15;
  return hash ^ (hash >> 29U);
}

// The first 64 bytes of a CUtensorMap, which are all that cuBLAS and cuDNN fill.
struct tensor_map
{
  static constexpr unsigned most_dimensions = 5;

  std::uint32_t words[16];

  [[nodiscard]] RACES_SHARED std::uint64_t base() const
  {
    return words[0] | (std::uint64_t{words[1]} << 32U);
  }

  [[nodiscard]] RACES_SHARED unsigned rank() const
  {
    return ((words[2] >> 4U) & 7U) + 1;
  }

  // 0 for packed types.
  [[nodiscard]] RACES_SHARED unsigned element_size() const
  {
    constexpr std::uint64_t size_of_each_type = 0x28442884421;
    return (size_of_each_type >> (4 * ((words[2] >> 7U) & 15U))) & 15U;
  }

  // Such a map has no box. Its other fields are those of a tiled one.
  [[nodiscard]] RACES_SHARED bool is_im2col() const
  {
    return (words[2] & 1U) != 0;
  }

  // Neither interleaved nor packed.
  [[nodiscard]] RACES_SHARED bool is_plain() const
  {
    return (words[2] & 0x1800U) == 0 && rank() <= most_dimensions && element_size() != 0;
  }

  [[nodiscard]] RACES_SHARED std::uint64_t stride(unsigned dimension) const
  {
    return dimension == 0
           ? element_size()
           : 16 * (words[2 + dimension] | (std::uint64_t{(words[7] >> (4 * (dimension - 1))) & 15U} << 32U));
  }

  [[nodiscard]] RACES_SHARED std::uint64_t extent(unsigned dimension) const
  {
    return std::uint64_t{words[8 + dimension]} + 1;
  }

  [[nodiscard]] RACES_SHARED unsigned box(unsigned dimension) const
  {
    return ((dimension == 0 ? words[13] >> 24U : words[14] >> (8 * (dimension - 1))) & 255U) + 1;
  }

  // A box takes every step-th element.
  [[nodiscard]] RACES_SHARED unsigned step(unsigned dimension) const
  {
    return ((words[13] >> (3 * dimension)) & 7U) + 1;
  }

  // Its bit in the layer `loaded_maps`.
  [[nodiscard]] RACES_SHARED std::uint32_t bit() const
  {
    std::uint64_t hash = 0;
    for (unsigned word = 0; word < 15; ++word)
    {
      hash = mix(hash, words[word]);
    }
    return hash % leaf_bits;
  }
};

} // namespace races::device
