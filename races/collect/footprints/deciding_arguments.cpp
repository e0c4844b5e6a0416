#include "deciding_arguments.h"

namespace races
{
namespace
{

// A pair of sizes seldom looks so.
bool is_like_address(std::uint64_t word)
{
  return word >> 47U == 0 && word >> 40U >= 0x55 && static_cast<std::uint32_t>(word) >> 24U != 0;
}

} // namespace

// A small number where the code would load from is the other member of a union, such as a random generator's offset.
// An address in a large structure that is no pointer of ours is a leftover.
std::vector<std::uint64_t> deciding_scalars(const footprint_inputs& inputs, const kernel_arguments& arguments)
{
  std::vector<std::uint64_t> words = arguments.scalars();
  for (std::size_t index = 0; index < words.size(); ++index)
  {
    std::uint64_t& word = words[index];
    word                = arguments.bytes.size() > most_plain_bytes && is_like_address(word) ? 1 : word;
    word &= inputs.scalars.has_others ? ~std::uint64_t{0} : inputs.scalars.mask(index);
    word = inputs.addresses.has(index) && word > 1 && word >> 40U == 0 ? 2 : word;
  }
  // Pointers that go unused can decide too, as the two ends of an empty range do.
  for (const pointer_argument& each : arguments.pointers)
  {
    if (!each.may_be_stale && inputs.scalars.has(each.word))
    {
      const auto is_in_buffer = [&](const pointer_argument& other) {
        return !other.may_be_stale && other.memory.range.begin == each.memory.range.begin;
      };
      const std::uint32_t first =
        std::find_if(arguments.pointers.begin(), arguments.pointers.end(), is_in_buffer)->word;
      words[each.word] = ~((std::uint64_t{first} << 48U) + each.address - each.memory.range.begin);
    }
  }
  return words;
}

// The other bytes that may decide are the entries of tables, which are leftovers if they vary with no effect.
std::uint64_t setting_of(const footprint_inputs& inputs, const std::vector<std::uint64_t>& scalars)
{
  std::uint64_t hash = 0;
  for (std::size_t index = 0; index < std::min(scalars.size(), inputs.scalars.masks.size()); ++index)
  {
    hash = device::mix(hash, scalars[index] & inputs.scalars.masks[index]);
  }
  return hash;
}

bool is_target(const footprint_inputs& inputs, const kernel_arguments& arguments, const buffer& memory)
{
  return inputs.targets.has_others
      || std::any_of(arguments.pointers.begin(), arguments.pointers.end(), [&](const pointer_argument& each) {
           return inputs.targets.has(each.word) && each.memory.range.begin == memory.range.begin;
         });
}

} // namespace races
