#include "imports.h"

#include <cstdint>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utility>

namespace common
{

// The page stays writable, as it may have been so before.
bool replace_pointer(void** place, void* replacement)
{
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(place) / getpagesize() * getpagesize();
  if (mprotect(reinterpret_cast<void*>(page), getpagesize(), PROT_READ | PROT_WRITE) != 0)
  {
    return false;
  }
  __atomic_store_n(place, replacement, __ATOMIC_RELEASE);
  return true;
}

bool redirect_import(void* library, const char* symbol, void* replacement)
{
  const link_map* loaded = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
  {
    return false;
  }
  const auto entry = [&](Elf64_Sxword tag) {
    const Elf64_Dyn* at = loaded->l_ld;
    while (at->d_tag != DT_NULL && at->d_tag != tag)
    {
      ++at;
    }
    return at->d_tag == tag ? at->d_un.d_val : 0;
  };
  const auto address = [&](Elf64_Sxword tag) { // The loader adds the base where the section is writable.
    return entry(tag) < loaded->l_addr ? entry(tag) + loaded->l_addr : entry(tag);
  };
  const auto* const symbols = reinterpret_cast<const Elf64_Sym*>(address(DT_SYMTAB));
  const auto* const names   = reinterpret_cast<const char*>(address(DT_STRTAB));
  bool replaced             = false;
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}})
  {
    const auto* const first = reinterpret_cast<const Elf64_Rela*>(address(table));
    for (const auto* each = first; each != first + (entry(size) / sizeof *first); ++each)
    {
      if (std::strcmp(names + symbols[ELF64_R_SYM(each->r_info)].st_name, symbol) == 0)
      {
        replaced = replace_pointer(reinterpret_cast<void**>(loaded->l_addr + each->r_offset), replacement);
      }
    }
  }
  return replaced;
}

} // namespace common
