#include "cubin.h"

#include <cstring>
#include <string>

namespace races
{
namespace
{

std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size = std::string_view::npos)
{
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view{};
}

template <class Entry>
std::vector<Entry> entries_in(std::string_view bytes)
{
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  return entries;
}

std::string_view text_at(std::string_view table, std::uint64_t offset)
{
  return part_of(table, offset, part_of(table, offset).find('\0'));
}

} // namespace

cubin::cubin(std::string_view image)
{
  const std::vector<Elf64_Ehdr> file = entries_in<Elf64_Ehdr>(part_of(image, 0, sizeof(Elf64_Ehdr)));
  if (file.empty() || std::memcmp(file[0].e_ident, ELFMAG, SELFMAG) != 0 || file[0].e_machine != EM_CUDA)
  {
    return;
  }
  const auto headers = entries_in<Elf64_Shdr>(part_of(image, file[0].e_shoff, file[0].e_shnum * sizeof(Elf64_Shdr)));
  if (file[0].e_shstrndx >= headers.size())
  {
    return;
  }
  architecture_ = static_cast<int>((file[0].e_flags >> (file[0].e_ident[EI_ABIVERSION] >= 8 ? 8U : 0U)) & 0xFFU);

  const auto bytes_of = [&](const Elf64_Shdr& header) { return part_of(image, header.sh_offset, header.sh_size); };
  const auto name_of  = [&](std::size_t index) {
    return index < headers.size() ? text_at(bytes_of(headers[file[0].e_shstrndx]), headers[index].sh_name) : "";
  };
  for (std::size_t index = 0; index < headers.size(); ++index)
  {
    sections_.emplace(name_of(index), bytes_of(headers[index]));
  }
  for (const Elf64_Sym& each : entries_in<Elf64_Sym>(section(".symtab")))
  {
    constexpr unsigned entry_point = 0x10;
    constexpr unsigned managed     = 0x04;
    symbols_.push_back({text_at(section(".strtab"), each.st_name),
                        name_of(each.st_shndx),
                        each.st_value,
                        each.st_size,
                        ELF64_ST_TYPE(each.st_info) == STT_OBJECT,
                        ELF64_ST_TYPE(each.st_info) == STT_FUNC && (each.st_other & entry_point) != 0,
                        (each.st_other & managed) != 0,
                        ELF64_ST_TYPE(each.st_info) >= STT_LOOS && ELF64_ST_TYPE(each.st_info) <= STT_HIOS});
  }
}

std::string_view cubin::section(std::string_view name) const
{
  const auto found = sections_.find(name);
  return found != sections_.end() ? found->second : std::string_view{};
}

std::map<std::uint64_t, std::string_view> cubin::relocations(std::string_view name) const
{
  std::map<std::uint64_t, std::string_view> found;
  const auto add = [&](const auto& entries) {
    for (const auto& each : entries)
    {
      if (ELF64_R_SYM(each.r_info) < symbols_.size())
      {
        found[each.r_offset] = symbols_[ELF64_R_SYM(each.r_info)].name;
      }
    }
  };
  add(entries_in<Elf64_Rel>(section(".rel" + std::string{name})));
  add(entries_in<Elf64_Rela>(section(".rela" + std::string{name})));
  return found;
}

std::vector<std::uint32_t> cubin::attribute(std::string_view kernel, unsigned number) const
{
  struct header
  {
    std::uint8_t format;
    std::uint8_t number;
    std::uint16_t size; // In the other formats, this is the value.
  };
  constexpr unsigned with_size = 4;
  for (std::string_view rest = section(".nv.info." + std::string{kernel}); rest.size() >= sizeof(header);)
  {
    const header next      = entries_in<header>(rest.substr(0, sizeof(header))).front();
    const std::size_t size = next.format == with_size ? next.size : 0;
    if (next.number == number)
    {
      return entries_in<std::uint32_t>(rest.substr(sizeof next, size));
    }
    rest = part_of(rest, sizeof next + size);
  }
  return {};
}

} // namespace races
