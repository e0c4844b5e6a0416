#include "module_state.h"

#include <array>

namespace races
{
namespace
{

bool begins_with(std::string_view text, std::string_view start)
{
  return text.substr(0, start.size()) == start;
}

// The texts and tables that nvcc and Triton make for assertions, printf and the math library. Nothing changes them.
bool is_literal(const cubin_symbol& symbol)
{
  const std::array starts{
    "$str", "__unnamed_", "__cudart_", "assertMessage_", "assertFile_", "assertFunc_", "printfFormat_"};
  return std::any_of(starts.begin(), starts.end(), [&](const char* each) { return begins_with(symbol.name, each); });
}

// The address of a function of the driver's is loaded through a register, which was given its offset before.
std::optional<std::uint64_t>
offset_of(const constant_operand& read, const std::vector<instruction>& code, std::size_t index)
{
  if (!read.index)
  {
    return read.offset;
  }
  while (index != 0 && !code[index - 1].sets(*read.index))
  {
    --index;
  }
  const std::optional<std::uint32_t> base = index != 0 ? code[index - 1].moved_number() : std::nullopt;
  return base ? std::optional{*base + read.offset} : std::nullopt;
}

} // namespace

module_state::module_state(const cubin& image)
    : has_constants_(!image.section(".nv.constant3").empty())
{
  constexpr std::uint64_t most_bytes = 64U << 20U;
  std::uint64_t bytes                = 0;
  std::set<std::string_view> functions;
  for (const cubin_symbol& each : image.symbols())
  {
    if (!each.section.empty() && !begins_with(each.section, ".nv.shared") && !is_literal(each))
    {
      own_symbols_.insert(each.name);
    }
    if (begins_with(each.section, ".text."))
    {
      functions.insert(each.name);
    }
    bytes += each.is_variable ? each.size : 0;
    forbids_copy_ = forbids_copy_ || bytes > most_bytes || each.is_texture || (each.is_variable && each.is_managed);
    has_function_pointers_ = has_function_pointers_ || begins_with(each.name, "_ZTV");
  }
  for (const char* const section : {".nv.constant3", ".nv.constant4", ".nv.global.init"})
  {
    for (const auto& [offset, symbol] : image.relocations(section))
    {
      has_function_pointers_ = has_function_pointers_ || functions.count(symbol) != 0;
    }
  }
  for (const auto& [offset, symbol] : image.relocations(".nv.constant4"))
  {
    if (own_symbols_.count(symbol) != 0)
    {
      own_addresses_.insert(offset);
    }
  }
}

bool module_state::is_used_by(std::string_view function,
                              const std::vector<instruction>& code,
                              const std::map<std::uint64_t, std::string_view>& references) const
{
  for (const auto& [offset, symbol] : references)
  {
    const std::size_t index = offset / instruction_bytes;
    if (symbol != function && own_symbols_.count(symbol) != 0 && !(index < code.size() && code[index].is_other_call()))
    {
      return true;
    }
  }
  bool has_pointer_call = false;
  bool has_addresses    = false;
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    const std::optional<constant_operand> address = code[index].constant(addresses_bank);
    const std::optional<std::uint64_t> offset     = address ? offset_of(*address, code, index) : std::nullopt;
    const bool is_own =
      offset ? own_addresses_.lower_bound(*offset / 8 * 8) != own_addresses_.lower_bound(*offset + address->size)
             : address && !own_addresses_.empty();
    if (is_own || (has_constants_ && (code[index].constant() || code[index].points_to_constants())))
    {
      return true;
    }
    has_addresses = has_addresses || address;
    has_pointer_call =
      has_pointer_call || (code[index].is_other_call() && references.count(index * instruction_bytes) == 0);
  }
  // The driver's own functions, such as that for an assertion, are called through the bank of addresses.
  return has_pointer_call && (has_function_pointers_ || !has_addresses);
}

} // namespace races
