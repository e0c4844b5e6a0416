#include "operands.h"

#include <array>

namespace races
{
namespace
{

// A letter for each operand or property. A capital one stands for a pair of registers.
//
//   d      the result                       a b c  the inputs, of which `b` or `c` may be a number or a constant
//   p q    predicates that are set          s      the one input that may be a number or a constant
//   x y z  predicates that are read         v w    a loaded and a stored value, of the size that is encoded
//   g h    a global address, which it loads from or stores to
//   < >    it loads from or stores to shared memory
//   U      its registers and predicates are the uniform ones
//   u      only its result is
//   ?      it is opaque
//
// The other letters are each for one or two operations, and are explained where the decoder takes them.
struct row
{
  std::initializer_list<unsigned> operations;
  std::string_view letters;
};

// clang-format off
const std::initializer_list<row> rows{
  {{0x002, 0x013, 0x045, 0x101, 0x108, 0x109}, "ds"},
  {{0x007, 0x008, 0x009, 0x00A, 0x017, 0x033, 0x040, 0x048}, "dasx"},
  {{0x00B, 0x034}, "pqasx"},
  {{0x00C}, "pqasxz"},
  {{0x00F, 0x046, 0x076}, "dabcx"},
  {{0x010}, "dpqabcxy"},
  {{0x011, 0x012, 0x024}, "dpabcx"},
  {{0x014, 0x015, 0x016, 0x019, 0x023, 0x026, 0x031, 0x035, 0x039, 0x03E, 0x043}, "dabc"},
  {{0x01A, 0x01B, 0x020, 0x021, 0x030, 0x032, 0x036}, "das"},
  {{0x01C}, "pqxyz"},
  {{0x025}, "DpabCx"},
  {{0x027}, "dpabCx"},
  {{0x028}, "DAS"},
  {{0x029}, "DAC"},
  {{0x02A}, "pqASx"},
  {{0x02B}, "DABC"},
  {{0x003}, "da["},
  {{0x004}, "a]"},
  {{0x005}, "t"},
  {{0x006}, "dpx"},
  {{0x02F}, "up"},
  {{0x038}, "ds"},
  {{0x03A}, "da"},
  {{0x100}, "dps"},
  {{0x102}, "pas"},
  {{0x104, 0x105, 0x106, 0x107, 0x110, 0x111, 0x112, 0x113}, "f"},
  {{0x119}, "t"},
  {{0x189}, "dpal"},
  {{0x1A1}, "dpa"},
  {{0x1AA}, "dpA"},

  {{0x082, 0x0BE, 0x0BF}, "Uds"},
  {{0x04A, 0x051, 0x085, 0x087}, "Udasx"},
  {{0x053}, "Upqasx"},
  {{0x08C}, "Upqasxz"},
  {{0x090}, "Udpqabcxy"},
  {{0x097}, "UDpqABCxy"},
  {{0x091, 0x092, 0x0A4}, "Udpabcx"},
  {{0x055, 0x096, 0x099}, "Udabc"},
  {{0x054}, "Udac"},
  {{0x056, 0x09A, 0x09B}, "Udas"},
  {{0x09C}, "Upqxyz"},
  {{0x0A5}, "UDpabCx"},
  {{0x0A6}, "UdpabCx"},
  {{0x0BD}, "Udps"},
  {{0x05A, 0x05B, 0x05C}, "Uf"},
  {{0x083}, "Uda["},
  {{0x084}, "Ua]"},
  {{0x0CB, 0x1C3}, "Ut"},
  {{0x086}, "ox"},
  {{0x0CA, 0x1C2}, "upa"},
  {{0x0CC, 0x1C4}, "ua"},

  {{0x182}, "va"},
  {{0x0B9}, "Uv"},
  {{0x0BB, 0x1AC}, "Uva"},
  {{0x181}, "vg"},
  {{0x17E}, "vg8"},
  {{0x180}, "vg?"}, // A generic address may be one of shared or local memory too.
  {{0x186, 0x17F, 0x18E, 0x1A6}, "h"},
  {{0x185}, "hw>*"},
  {{0x18A, 0x18B, 0x1A2, 0x1A3, 0x1A8, 0x1A9}, "kph"},
  {{0x1AE}, "j>"},
  {{0x1BA, 0x1BB}, "n>"},
  {{0x1B4}, "m>"},
  {{0x1B5, 0x1B6}, "m"},
  {{0x183}, "v("},
  {{0x187}, "w)"},
  {{0x184}, "v<i"},
  {{0x03B}, "4<i"},
  {{0x188, 0x1BD}, "w>i"},
  {{0x044}, "ri>"},
  {{0x18C}, "dri<>"},
  {{0x18D}, "dr3i<>"},
  {{0x11C}, "dp<"},
  {{0x11D}, "e"},

  // Products of matrices, and textures.
  {{0x037, 0x03C, 0x03D, 0x03F, 0x07A, 0x1F0, 0x1F1, 0x1F3}, "#?"},
  {{0x160, 0x161, 0x163, 0x164, 0x166, 0x167}, "%?"},

  {{0x147, 0x14D}, "x^"},
  {{0x149}, "ax"},
  {{0x143}, "!"},
  {{0x14E}, "D"},

  // Barriers, fences and the like.
  {{0x02D, 0x02E, 0x118, 0x11A, 0x11B, 0x141, 0x142, 0x144, 0x145, 0x146, 0x148, 0x150, 0x155, 0x156, 0x15C, 0x15D,
    0x18F, 0x192, 0x1A7, 0x1AB, 0x1AF, 0x1B0, 0x1B1, 0x1B2, 0x1B7, 0x1B8, 0x1B9, 0x1BC, 0x1C5, 0x1C6, 0x1C7, 0x1C8,
    0x1C9}, ""}};
// clang-format on

std::optional<std::string_view> letters_of(const instruction& code)
{
  static const auto table = [] {
    std::array<std::optional<std::string_view>, 512> all{};
    for (const row& each : rows)
    {
      for (const unsigned operation : each.operations)
      {
        all[operation] = each.letters;
      }
    }
    return all;
  }();
  if (code.architecture() >= 100 && (code.operation() == 0x035 || code.opcode() == 0x58D))
  {
    return code.operation() == 0x035 ? "dpasx" : "pr3i<>";
  }
  // The compiler clears a 16-bit value or a flag so, and leaves the register's unused half as it was.
  const bool sets_low_half = code.opcode() == 0x816 && code.field(24, 8) == 255 && code.field(32, 32) == 0x7610
                          && code.field(16, 8) == code.field(64, 8);
  return sets_low_half ? "da" : table[code.operation()];
}

// From compute capability 10.0 on, some operations have a form in which all registers are pairs.
bool is_all_pairs(const instruction& code)
{
  switch (code.architecture() >= 100 ? code.operation() : 0)
  {
    case 0x002:
    case 0x082:
      return code.form() == 2 || code.field(80, 1) != 0;
    case 0x007:
    case 0x087:
      return code.form() == 2 || code.form() == 3 || code.opcode() == 0xC87;
    case 0x00C:
    case 0x08C:
      return code.field(80, 1) != 0;
    case 0x017:
    case 0x085:
      return code.field(74, 1) != 0;
    case 0x035:
      return code.field(73, 1) != 0;
    default:
      return false;
  }
}

class decoder
{
public:
  decoder(const instruction& code, stack_frame frame)
      : code_(code)
      , frame_(frame)
  {}

  operands decode(std::string_view letters)
  {
    const bool has_pairs        = is_all_pairs(code_);
    found_.parameter            = code_.constant(0);
    found_.only_loads_parameter = found_.parameter && letters.find('v') != std::string_view::npos;
    for (const char letter : letters)
    {
      const bool is_capital = std::string_view{"DABCS"}.find(letter) != std::string_view::npos;
      add(is_capital ? static_cast<char>(letter - 'A' + 'a') : letter, is_capital || has_pairs ? 2 : 1);
    }
    found_.is_copy = found_.only_loads_parameter || code_.is_move();
    if (code_.is_predicated())
    {
      found_.guard = (2 * (code_.field(12, 3) + (is_uniform_ ? 8 : 0))) + code_.field(15, 1);
    }
    return std::move(found_);
  }

private:
  static constexpr unsigned zero = 255;

  void add_registers(std::vector<location>& list, unsigned field, unsigned count, bool is_uniform) const
  {
    const unsigned first = code_.field(field, is_uniform && code_.architecture() < 100 ? 6 : 8);
    const bool is_zero   = first == zero || (is_uniform && first == 63 && code_.architecture() < 100);
    for (unsigned number = first; !is_zero && number < first + count; ++number)
    {
      list.push_back(is_uniform ? first_uniform + (number % 128) : number % 256);
    }
  }

  void add_predicate(std::vector<location>& list, unsigned field, bool is_uniform) const
  {
    if (const unsigned number = code_.field(field, 3); number != 7)
    {
      list.push_back(first_predicate + number + (is_uniform ? 8 : 0));
    }
  }

  void add_predicates_in_mask(std::vector<location>& list) const
  {
    for (unsigned number = 0; number < 7; ++number)
    {
      if (code_.form() != 4 || code_.field(32 + number, 1) != 0)
      {
        list.push_back(first_predicate + number + (is_uniform_ ? 8 : 0));
      }
    }
  }

  // The bits from 32 hold a register, a uniform one, a number or a constant.
  void add_variable_input(unsigned count)
  {
    const bool is_selection_of_pairs = code_.opcode() == 0x607 && code_.architecture() >= 100;
    if (code_.form() == 1 || code_.form() >= 6 || is_selection_of_pairs)
    {
      add_registers(found_.inputs, 32, count, is_uniform_ || code_.form() >= 6);
    }
    else if (found_.parameter)
    {
      found_.parameter->size = 4 * count;
    }
  }

  void add_input(bool is_third, unsigned count)
  {
    const bool is_third_variable = code_.form() == 2 || code_.form() == 3 || code_.form() == 7;
    is_third == is_third_variable ? add_variable_input(count) : add_registers(found_.inputs, 64, count, is_uniform_);
  }

  [[nodiscard]] unsigned value_registers() const
  {
    const unsigned size = code_.field(73, 3);
    return size <= 4 ? 1 : 2 * std::min(size - 4, 2U);
  }

  [[nodiscard]] bool has_uniform_offset() const
  {
    return code_.field(91, 1) != 0;
  }

  void add_global_address(unsigned uniform_field)
  {
    add_registers(found_.address, 24, !has_uniform_offset() || code_.field(90, 1) != 0 || is_atomic() ? 2 : 1, false);
    found_.is_address_whole = code_.architecture() >= 80 && code_.field(90, 1) != 0;
    if (has_uniform_offset())
    {
      add_registers(found_.address, uniform_field, 2, true);
    }
  }

  [[nodiscard]] bool is_atomic() const
  {
    return found_.loads_global && found_.stores_global;
  }

  void add_slots(std::vector<location>& list, bool is_generic = false)
  {
    constexpr unsigned slots = location_count - first_slot;
    const bool is_direct =
      frame_.is_fixed && !is_generic && code_.field(24, 8) == stack_pointer && !has_uniform_offset();
    const unsigned first = is_direct ? std::min(code_.field(40, 24) / 4, slots - 1) : 0;
    const unsigned end   = is_direct ? std::min(first + value_registers(), slots) : slots;
    for (unsigned slot = first; slot < end; ++slot)
    {
      list.push_back(first_slot + slot);
    }
    add_registers(found_.inputs, 24, is_direct ? 0 : 1, false);
    found_.is_partial = &list == &found_.results && (end == slots || code_.field(73, 3) < 4);
  }

  void add(char letter, unsigned count)
  {
    switch (letter)
    {
      case 'U':
        is_uniform_ = true;
        return;
      case 'd':
      case 'u':
        return add_registers(found_.results, 16, count, is_uniform_ || letter == 'u');
      case 'v':
        return add_registers(found_.results, 16, code_.operation() == 0x17E ? 4 : value_registers(), is_uniform_);
      case 'a':
        return add_registers(found_.inputs, 24, count, is_uniform_);
      case 'b':
      case 'c':
        return add_input(letter == 'c', count);
      case 's':
        return add_variable_input(count);
      case 'w':
      case 'r': // The first register of a stored value.
        return add_registers(
          found_.inputs, code_.opcode() == 0x385 ? 64 : 32, letter == 'w' ? value_registers() : 1, false);
      case 'p':
      case 'q':
        return add_predicate(found_.results, letter == 'p' ? 81 : 84, is_uniform_);
      case 'x':
      case 'y':
        return add_predicate(found_.inputs, letter == 'x' ? 87 : 77, is_uniform_);
      case 'z':
        return add_predicate(found_.inputs, 68, is_uniform_ || (code_.operation() == 0x01C && code_.field(67, 1) != 0));
      case '<':
        found_.loads_shared = true;
        return;
      case '>':
        found_.stores_shared = true;
        return;
      case '?':
        found_.is_opaque = true;
        return;
      default:
        add_particular(letter);
        add_memory(letter);
    }
  }

  void add_particular(char letter)
  {
    switch (letter)
    {
      case '[': // Predicates are copied to a register, or back.
        return add_predicates_in_mask(found_.inputs);
      case ']':
        return add_predicates_in_mask(found_.results);
      case 'f': // A conversion.
        add_registers(found_.results, 16, code_.field(75, 2) == 3 ? 2 : 1, is_uniform_);
        return add_variable_input(code_.field(84, 2) == 3 ? 2 : 1);
      case 't': // A special register. Those from 0x50 are clocks, and two others tell where the warp runs.
        found_.is_opaque =
          code_.field(72, 8) / 4 == 0x50 / 4 || code_.field(72, 8) == 0x03 || code_.field(72, 8) == 0x43;
        return add_registers(found_.results, 16, code_.operation() < 0x100 ? 1 + code_.field(80, 1) : 1, is_uniform_);
      case 'l': // A shuffle's lane and width.
        add_registers(found_.inputs, 32, code_.form() <= 2 ? 1 : 0, false);
        return add_registers(found_.inputs, 64, code_.form() == 1 || code_.form() == 4 ? 1 : 0, false);
      case 'o': // A vote's uniform results.
        add_registers(found_.results, 16, code_.field(16, 8) != 0 || code_.field(81, 3) == 7 ? 1 : 0, true);
        return add_predicate(found_.results, 81, true);
      case 'e': // A barrier that combines the threads' predicates.
        found_.stores_shared = code_.field(77, 2) == 2;
        return found_.stores_shared ? add_predicate(found_.inputs, 87, false) : void();
      case '^': // A branch on a uniform predicate.
        return code_.opcode() == 0x547 ? add_predicate(found_.inputs, 24, true) : void();
      case '#': // It is enough to know the first results of a product, which are all used alike.
        return add_registers(found_.results,
                             16,
                             code_.field(76, 1) != 0 || (code_.operation() != 0x03C && code_.architecture() >= 80) ? 4
                                                                                                                   : 2,
                             false);
      case '%': // A texel's channels.
        found_.is_partial = true;
        add_registers(found_.results, 16, 2, false);
        return add_registers(found_.results, 64, 2, false);
      case '!': // The result of one of the driver's functions.
        found_.results   = {4, 5};
        found_.is_opaque = true;
        return;
      default:
        return;
    }
  }

  void add_memory(char letter)
  {
    switch (letter)
    {
      case 'g':
        found_.loads_global = true;
        return add_global_address(32);
      case 'h':
        found_.stores_global = true;
        return add_global_address(64);
      case '8': // The second half of 32 bytes.
        return add_registers(found_.results, 64, 4, false);
      case 'k': // An atomic operation's result. Often one lane gets it, and hands it to the others.
        found_.loads_global = found_.ignores_guard = true;
        found_.counts                              = (code_.operation() == 0x18A || code_.operation() == 0x1A8)
                                                  && (code_.field(87, 4) == 0 || code_.field(87, 4) == 3);
        return add_registers(found_.results, 16, code_.field(73, 3) == 2 && code_.operation() != 0x1A2 ? 2 : 1, false);
      case 'j': // An asynchronous copy, which a predicate may replace by zeros.
        found_.loads_global = true;
        add_predicate(found_.address, 87, false);
        add_registers(found_.address, 64, has_uniform_offset() ? 2 : 0, true);
        return add_registers(found_.address, 24, 2, false);
      case 'n': // A bulk copy, either way.
        found_.loads_global = found_.stores_global = is_uniform_ = true;
        add_registers(found_.address, 24, 2, true);
        add_registers(found_.address, 32, 2, true);
        return add_registers(found_.address, 64, 1, true);
      case 'm': // A tensor map, and a block of registers that ends with the coordinates.
        found_.has_tensor_map = is_uniform_ = true;
        found_.loads_global                 = code_.operation() == 0x1B4;
        add_registers(found_.address, 24, 2, true);
        return add_registers(found_.address, 32, code_.field(79, 3) + (found_.loads_global ? 3 : 2), true);
      case 'i': // An address in shared memory.
        found_.is_byte = (code_.operation() == 0x184 || code_.operation() == 0x188) && code_.field(73, 3) < 2;
        add_registers(found_.inputs, 24, 1, false);
        return add_registers(found_.inputs, found_.loads_shared ? 32 : 64, has_uniform_offset() ? 1 : 0, true);
      case '3': // The second value of a compare-and-swap.
        return add_registers(found_.inputs, 64, 1, false);
      case '4': // Up to four matrices.
        return add_registers(found_.results, 16, 1U << code_.field(72, 2), false);
      case '*': // A generic store.
        return frame_.has_pointers ? add_slots(found_.results, true) : void();
      case '(': // A load from the frame, or a store.
        return add_slots(found_.inputs);
      case ')':
        return add_slots(found_.results);
      default:
        return;
    }
  }

  const instruction& code_;
  stack_frame frame_;
  bool is_uniform_ = false;
  operands found_;
};

} // namespace

std::optional<operands> operands_of(const instruction& code, stack_frame frame)
{
  const std::optional<std::string_view> letters = letters_of(code);
  return letters ? std::optional{decoder{code, frame}.decode(*letters)} : std::nullopt;
}

} // namespace races
