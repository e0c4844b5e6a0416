// The few things that we need to know of a machine instruction, for compute capabilities 7.5 to 12.1.
//
// NVIDIA does not document the encoding. These fields were found by comparing cubins with cuobjdump's listings.

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

namespace races
{

constexpr std::size_t instruction_bytes = 16;

// The banks that hold a module's __constant__ variables, and the addresses of its other symbols.
constexpr unsigned variables_bank = 3;
constexpr unsigned addresses_bank = 4;

// A read of one of them.
struct constant_operand
{
  std::int64_t offset;
  std::uint32_t size;
  std::optional<unsigned> index; // The register that is added to the offset.
};

class instruction
{
public:
  instruction(const char* bytes, int architecture)
      : architecture_(architecture)
  {
    std::memcpy(&low_, bytes, sizeof low_);
    std::memcpy(&high_, bytes + sizeof low_, sizeof high_);
  }

  [[nodiscard]] bool is_predicated() const
  {
    return field(12, 4) != always;
  }

  [[nodiscard]] bool is_grid_wait() const
  {
    return architecture_ >= 90 && opcode() == 0x82E;
  }

  [[nodiscard]] bool is_trigger() const
  {
    return architecture_ >= 90 && opcode() == 0x82D;
  }

  [[nodiscard]] bool is_branch() const
  {
    return operation() == 0x147;
  }

  // A jump through a table, whose targets we do not know.
  [[nodiscard]] bool is_indirect_branch() const
  {
    return is_one_of({0x149, 0x14A, 0x14C, 0x158, 0x159});
  }

  // To a subroutine in the same section.
  [[nodiscard]] bool is_local_call() const
  {
    return opcode() == 0x944;
  }

  [[nodiscard]] bool is_other_call() const
  {
    return is_one_of({0x143, 0x144}) && !is_local_call();
  }

  [[nodiscard]] bool is_exit() const
  {
    return operation() == 0x14D;
  }

  [[nodiscard]] bool is_return() const
  {
    return operation() == 0x150;
  }

  [[nodiscard]] bool is_trap() const
  {
    return operation() == 0x15C;
  }

  // Of a jump: whether anything but its guard can keep it from being taken.
  [[nodiscard]] bool has_second_condition() const
  {
    return (is_branch() && (opcode() != 0x947 || field(32, 2) != 0)) || (!is_trap() && field(87, 4) != always);
  }

  [[nodiscard]] bool is_conditional() const
  {
    return is_predicated() || has_second_condition();
  }

  [[nodiscard]] bool falls_through() const
  {
    return !(is_branch() || is_indirect_branch() || is_exit() || is_return()) || is_conditional();
  }

  // Of a branch or a local call, in instructions from the next one.
  [[nodiscard]] std::int64_t distance() const
  {
    const auto upper = static_cast<std::int64_t>((high_ << 46U) | (low_ >> 34U << 16U)) >> 16U;
    return (architecture_ >= 90 ? (upper * 256) + field(16, 8) : upper) / 4;
  }

  // Loads, stores, atomic operations and fences are among these.
  [[nodiscard]] bool may_concern_memory() const
  {
    return operation() >= 0x180;
  }

  [[nodiscard]] bool stores() const
  {
    return is_store() || is_atomic() || is_reduction();
  }

  [[nodiscard]] bool accesses_global_memory() const
  {
    return is_load() || stores() || is_one_of({0x1AE, 0x1B4, 0x1BA, 0x1BB});
  }

  // Whether it can see what the host or another kernel writes meanwhile.
  [[nodiscard]] bool may_poll() const
  {
    const unsigned device_scope = architecture_ >= 80 ? 7 : 10;
    return (is_load() && (has_system_scope() || field(77, 4) == device_scope)) || (is_atomic() && operand(16, false));
  }

  // Whether it is of a kind that never waits for another thread.
  [[nodiscard]] bool is_independent() const
  {
    const bool is_plain = is_arithmetic() || is_branch() || is_exit() || accesses_global_memory()
                       || is_one_of({0x118, 0x119, 0x141, 0x145, 0x182, 0x1AC, 0x1C3});
    return is_plain && !is_grid_wait() && !may_poll();
  }

  [[nodiscard]] bool may_load_pointer() const
  {
    return (is_load() && field(73, 3) >= 5) || is_one_of({0x1AE, 0x1B4, 0x1BA});
  }

  [[nodiscard]] bool is_fence() const
  {
    return opcode() == 0x992;
  }

  [[nodiscard]] bool is_system_fence() const
  {
    return is_fence() && field(76, 3) == 3;
  }

  [[nodiscard]] std::optional<constant_operand> constant(unsigned bank = variables_bank) const
  {
    if (field(54, 5) != bank)
    {
      return std::nullopt;
    }
    const std::uint32_t size            = field(73, 3) < 4 ? 1U << (field(73, 3) / 2) : 1U << (field(73, 3) - 2);
    const std::optional<unsigned> index = operand(24, is_uniform());
    const std::int64_t offset           = field(38, 16);
    if (opcode() == 0xB82 || (opcode() == 0xABB && architecture_ < 100))
    {
      return constant_operand{index ? static_cast<std::int16_t>(offset) : offset, size, index};
    }
    if (architecture_ >= 100)
    {
      const std::int64_t wide = field(37, 17);
      return opcode() == 0x7AC ? std::optional{constant_operand{wide - (wide >> 16U << 17U), size, index}}
                               : std::nullopt;
    }
    const bool has_operand = is_arithmetic() && (form() == 3 || form() == 5) && field(91, 1) == 0;
    return has_operand ? std::optional{constant_operand{offset, opcode() == 0xAB9 ? size : 4, std::nullopt}}
                       : std::nullopt;
  }

  // Whether it reads the address of the module's __constant__ variables, from which a pointer to one is made.
  [[nodiscard]] bool points_to_constants() const
  {
    const std::optional<constant_operand> read = constant(0);
    const std::int64_t place                   = architecture_ >= 90 ? (architecture_ >= 100 ? 0x120 : 0xD0) : 0x50;
    return read && !read->index && read->offset <= place && place < read->offset + read->size;
  }

  // The functions from here on are for following how an index is computed. Uniform registers count from 256.
  [[nodiscard]] bool is_arithmetic() const
  {
    return operation() < 0xD0 || (operation() >= 0x100 && operation() < 0x114);
  }

  // The compiler also copies a register by adding it to a product of zeros.
  [[nodiscard]] bool is_move() const
  {
    return is_one_of({0x002, 0x082}) || (operation() == 0x024 && !operand(24, false));
  }

  [[nodiscard]] bool is_selection() const
  {
    return is_one_of({0x007, 0x087});
  }

  [[nodiscard]] bool sets(unsigned number) const
  {
    const bool is_comparison = is_one_of({0x00B, 0x00C, 0x01C, 0x02A, 0x034, 0x08C, 0x09C});
    const bool loads         = is_load() || is_one_of({0x119, 0x182, 0x184, 0x1AC, 0x1C3});
    return operand(16, is_uniform()) == number && ((is_arithmetic() && !is_comparison) || loads);
  }

  // A number that is part of the code, or 0. `literals` is the bank in which the compiler keeps some.
  [[nodiscard]] std::uint32_t immediate(std::string_view literals) const
  {
    constexpr unsigned literals_bank = 2;
    std::uint32_t value              = is_arithmetic() && (form() == 2 || form() == 4) ? field(32, 32) : 0;
    if (is_arithmetic() && (form() == 3 || form() == 5) && field(54, 5) == literals_bank
        && field(38, 16) < literals.size())
    {
      literals.copy(reinterpret_cast<char*>(&value), sizeof value, field(38, 16));
    }
    return value;
  }

  // The number that it moves into its register, if that is all that it does.
  [[nodiscard]] std::optional<std::uint32_t> moved_number() const
  {
    return opcode() == 0x802 && !is_predicated() ? std::optional{field(32, 32)} : std::nullopt;
  }

  // Whether that number is moved or added, rather than used as a factor or a mask.
  [[nodiscard]] bool adds_immediate() const
  {
    return is_one_of({0x002, 0x082, 0x007, 0x087, 0x010, 0x090, 0x011, 0x091, 0x035, 0x036})
        || (is_one_of({0x024, 0x0A4}) && form() < 4);
  }

  // Calls `visit(register)` for those that may be added to give the result.
  template <class Visit>
  void for_each_addend(Visit visit) const
  {
    const bool moves      = is_one_of({0x002, 0x082});
    const bool adds       = is_selection() || is_one_of({0x010, 0x035, 0x036, 0x090});
    const bool scales     = is_one_of({0x011, 0x091});
    const bool multiplies = is_one_of({0x024, 0x0A4});
    const auto add        = [&](bool is_addend, unsigned field, bool is_uniform_field) {
      if (const std::optional<unsigned> number = operand(field, is_uniform() || is_uniform_field); is_addend && number)
      {
        visit(*number);
      }
    };
    add(adds, 24, false);
    add((moves || adds || scales || (multiplies && form() == 7)) && (form() == 1 || form() >= 6), 32, form() >= 6);
    add((is_one_of({0x010, 0x090}) || multiplies) && (form() == 1 || (form() >= 4 && form() <= 6)), 64, false);
  }

  [[nodiscard]] int architecture() const
  {
    return architecture_;
  }

  [[nodiscard]] std::uint32_t field(unsigned first, unsigned bits) const
  {
    return ((first < 64 ? low_ : high_) >> (first % 64)) & ((std::uint64_t{1} << bits) - 1);
  }

  [[nodiscard]] unsigned opcode() const
  {
    return field(0, 12);
  }

  [[nodiscard]] unsigned operation() const
  {
    return field(0, 9);
  }

  // Which operands are registers, immediate values or constants.
  [[nodiscard]] unsigned form() const
  {
    return field(9, 3);
  }

private:
  static constexpr unsigned always = 7;

  [[nodiscard]] bool is_uniform() const
  {
    return (operation() >= 0x80 && operation() < 0xD0) || is_one_of({0x1AC, 0x1C3});
  }

  // Nothing for the register that is always zero.
  [[nodiscard]] std::optional<unsigned> operand(unsigned first, bool is_uniform_register) const
  {
    const unsigned number = field(first, 8);
    const bool is_zero    = number == 255 || (is_uniform_register && number == 63 && architecture_ < 100);
    return is_zero ? std::nullopt : std::optional{number + (is_uniform_register ? 256 : 0)};
  }

  [[nodiscard]] bool is_one_of(std::initializer_list<unsigned> operations) const
  {
    return std::find(operations.begin(), operations.end(), operation()) != operations.end();
  }

  [[nodiscard]] bool is_load() const
  {
    return is_one_of({0x180, 0x181});
  }

  [[nodiscard]] bool is_store() const
  {
    return is_one_of({0x185, 0x186});
  }

  [[nodiscard]] bool is_atomic() const
  {
    return is_one_of({0x18A, 0x18B, 0x1A2, 0x1A3, 0x1A8, 0x1A9});
  }

  [[nodiscard]] bool is_reduction() const
  {
    return is_one_of({0x18E, 0x1A6});
  }

  [[nodiscard]] bool has_system_scope() const
  {
    return architecture_ >= 80 ? field(77, 4) == 10 || field(77, 4) == 12 : field(77, 4) == 11 || field(77, 4) == 15;
  }

  std::uint64_t low_  = 0;
  std::uint64_t high_ = 0;
  int architecture_;
};

inline std::vector<instruction> decode(std::string_view bytes, int architecture)
{
  std::vector<instruction> code;
  code.reserve(bytes.size() / instruction_bytes);
  for (std::size_t at = 0; at + instruction_bytes <= bytes.size(); at += instruction_bytes)
  {
    code.emplace_back(&bytes[at], architecture);
  }
  return code;
}

} // namespace races
