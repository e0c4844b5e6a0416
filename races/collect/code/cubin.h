// Reads a module's ELF image.

#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include <elf.h>

namespace races
{

struct cubin_symbol
{
  std::string_view name;
  std::string_view section;
  std::uint64_t offset;
  std::uint64_t size;
  bool is_variable;
  bool is_kernel;
  bool is_managed;
  bool is_texture; // Or a surface or sampler, which the program binds in the module.
};

// It refers to the image. Anything that does not lie within that is empty.
class cubin
{
public:
  explicit cubin(std::string_view image);

  // Such as 90. It is 0 if the image is no cubin.
  [[nodiscard]] int architecture() const
  {
    return architecture_;
  }

  // By name.
  [[nodiscard]] const std::map<std::string_view, std::string_view>& sections() const
  {
    return sections_;
  }

  [[nodiscard]] std::string_view section(std::string_view name) const;

  [[nodiscard]] const std::vector<cubin_symbol>& symbols() const
  {
    return symbols_;
  }

  // The symbol that the loader adds at each offset of the section.
  [[nodiscard]] std::map<std::uint64_t, std::string_view> relocations(std::string_view name) const;

  // The 32-bit words of a kernel's attribute, or none.
  [[nodiscard]] std::vector<std::uint32_t> attribute(std::string_view kernel, unsigned number) const;

private:
  int architecture_ = 0;
  std::map<std::string_view, std::string_view> sections_;
  std::vector<cubin_symbol> symbols_;
};

} // namespace races
