#include "line_table.h"

#include <algorithm>
#include <filesystem>

namespace races
{
namespace
{

// Past its end, it reads zeros.
struct byte_reader
{
  std::string_view bytes;
  std::uint64_t at = 0;

  std::uint64_t fixed(unsigned size)
  {
    std::uint64_t value = 0;
    for (unsigned index = 0; index < size; ++index, ++at)
    {
      value |= at < bytes.size() ? std::uint64_t{static_cast<unsigned char>(bytes[at])} << (8 * index) : 0;
    }
    return value;
  }

  std::uint64_t variable(bool is_signed = false)
  {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7)
    {
      const std::uint64_t byte = fixed(1);
      value |= (byte & 0x7FU) << shift;
      if (byte < 0x80)
      {
        return value - (is_signed && byte >= 0x40 ? std::uint64_t{0x80} << shift : 0);
      }
    }
    return value;
  }

  std::string text()
  {
    std::string read;
    while (const auto next = static_cast<char>(fixed(1)))
    {
      read += next;
    }
    return read;
  }
};

// The header of one unit of DWARF 2 or 3.
struct line_unit
{
  std::uint64_t end        = 0;
  std::uint64_t step       = 1;
  std::int64_t line_base   = 0;
  std::uint64_t line_range = 1;
  std::vector<std::uint64_t> operand_counts;
  std::vector<std::string> files;
};

line_unit unit_around(std::string_view program, std::uint64_t offset)
{
  byte_reader in{program};
  line_unit unit;
  while (unit.end <= offset && unit.end < program.size())
  {
    in.at = unit.end;
    unit.end += 4 + in.fixed(4);
  }
  if (in.fixed(2) > 3)
  {
    return {};
  }
  in.fixed(4);
  unit.step = in.fixed(1);
  in.fixed(1);
  unit.line_base  = static_cast<std::int64_t>(in.fixed(1) ^ 0x80U) - 0x80;
  unit.line_range = std::max<std::uint64_t>(in.fixed(1), 1);
  unit.operand_counts.resize(std::max<std::uint64_t>(in.fixed(1), 1));
  std::generate(unit.operand_counts.begin() + 1, unit.operand_counts.end(), [&] { return in.fixed(1); });
  std::vector<std::filesystem::path> folders(1);
  for (std::string name = in.text(); !name.empty(); name = in.text())
  {
    folders.emplace_back(name);
  }
  for (std::string name = in.text(); !name.empty(); name = in.text())
  {
    const std::uint64_t folder = in.variable();
    unit.files.push_back((folders[folder < folders.size() ? folder : 0] / name).lexically_normal());
    in.variable();
    in.variable();
  }
  return unit;
}

struct line_row
{
  std::uint64_t address = 0;
  std::uint64_t file    = 1;
  std::uint64_t line    = 1;
  std::uint64_t caller  = 0; // The number, from 1, of the row into which this one is inlined.
};

// Runs the program from the operand of a sequence's first address, up to its last row at or before the offset.
std::vector<line_row> rows_up_to(byte_reader in, const line_unit& unit, std::uint64_t offset)
{
  enum : std::uint8_t
  {
    extended        = 0,
    copy            = 1,
    advance_address = 2,
    advance_line    = 3,
    set_file        = 4,
    add_constant    = 8,
    add_fixed       = 9
  };
  enum : std::uint8_t
  {
    end_sequence = 1,
    set_caller   = 0x90
  };
  const std::uint64_t first_special = unit.operand_counts.size();
  std::vector<line_row> rows;
  for (line_row row{in.fixed(8)}; in.at < unit.end && row.address <= offset;)
  {
    const std::uint64_t code = in.fixed(1);
    if (code >= first_special)
    {
      row.address += (code - first_special) / unit.line_range * unit.step;
      row.line += unit.line_base + ((code - first_special) % unit.line_range);
    }
    else if (code == extended)
    {
      const std::uint64_t size = in.variable();
      byte_reader operands     = in;
      in.at += std::min(size, unit.end);
      const std::uint64_t kind = operands.fixed(1);
      if (kind == end_sequence)
      {
        break;
      }
      row.caller = kind == set_caller ? operands.variable() : row.caller;
    }
    else if (code == advance_line)
    {
      row.line += in.variable(true);
    }
    else if (code == add_constant || code == add_fixed)
    {
      row.address += code == add_fixed ? in.fixed(2) : (255 - first_special) / unit.line_range * unit.step;
    }
    else
    {
      for (std::uint64_t left = unit.operand_counts[code]; left > 0; --left)
      {
        const std::uint64_t operand = in.variable();
        row.address += code == advance_address ? operand * unit.step : 0;
        row.file = code == set_file ? operand : row.file;
      }
    }
    if ((code == copy || code >= first_special) && row.address <= offset)
    {
      rows.push_back(row);
    }
  }
  return rows;
}

} // namespace

line_table::line_table(const cubin& image)
    : program_(image.section(".debug_line"))
{
  for (const auto& [offset, function] : image.relocations(".debug_line"))
  {
    sequences_.emplace(function, offset);
  }
}

std::vector<common::source_line> line_table::lines_at(const std::string& function, std::uint64_t offset) const
{
  const auto sequence = sequences_.find(function);
  if (sequence == sequences_.end())
  {
    return {};
  }
  const line_unit unit             = unit_around(program_, sequence->second);
  const std::vector<line_row> rows = rows_up_to({program_, sequence->second}, unit, offset);
  std::vector<common::source_line> lines;
  for (std::uint64_t number = rows.size(); number != 0;
       number               = rows[number - 1].caller < number ? rows[number - 1].caller : 0)
  {
    if (const line_row& row = rows[number - 1]; row.file - 1 < unit.files.size())
    {
      lines.push_back({unit.files[row.file - 1], "", static_cast<int>(row.line)});
    }
  }
  return lines;
}

} // namespace races
