#include "call_sites.h"

#include "python_stack.h"
#include "session.h"

#include <execinfo.h>
#include <filesystem>
#include <link.h>

namespace races
{
namespace
{

struct known_sites
{
  std::unordered_map<std::string, id> by_stack;
};

// `describe` gives the frames as JSON. It takes the loader's lock, so it runs outside ours.
template <class Frame, class Describe>
id site_for(const std::vector<Frame>& frames, Describe describe)
{
  const std::string key{reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof(Frame)};
  auto& known = immortal<known_sites>().by_stack;
  {
    const locked_session locked;
    if (const auto found = known.find(key); found != known.end())
    {
      return found->second;
    }
  }
  std::vector<std::string> described(frames.size());
  std::transform(frames.begin(), frames.end(), described.begin(), describe);
  const locked_session locked;
  const auto [at, is_new] = known.try_emplace(key, known.size() + 1);
  if (is_new)
  {
    locked->write(record_line("site", {{"id", std::to_string(at->second)}, {"frames", json_array(described)}}));
  }
  return at->second;
}

std::string describe_python(const python_frame& frame)
{
  const source_line source = source_of(frame);
  return json_object({{"file", json_text(source.file)},
                      {"line", std::to_string(std::max(source.line, 0))},
                      {"function", json_text(source.function)}});
}

struct native_frame
{
  std::uintptr_t address; // As in the module's file.
  std::string module;
};

native_frame locate(const void* return_address)
{
  native_frame found{reinterpret_cast<std::uintptr_t>(return_address) - 1, {}};
  const auto look_in = [](dl_phdr_info* module, std::size_t, void* data) {
    auto& wanted = *static_cast<native_frame*>(data);
    for (const auto* part = module->dlpi_phdr; part != module->dlpi_phdr + module->dlpi_phnum; ++part)
    {
      if (part->p_type == PT_LOAD && wanted.address - module->dlpi_addr - part->p_vaddr < part->p_memsz)
      {
        wanted = {wanted.address - module->dlpi_addr,
                  *module->dlpi_name != '\0' ? module->dlpi_name : "/proc/self/exe"};
        return 1;
      }
    }
    return 0;
  };
  dl_iterate_phdr(look_in, &found);
  return found;
}

std::string describe_native(const void* return_address)
{
  const native_frame frame = locate(return_address);
  std::error_code deleted;
  const std::string path = std::filesystem::canonical(frame.module, deleted);
  return json_object({{"module", json_text(deleted ? frame.module : path)}, {"offset", std::to_string(frame.address)}});
}

} // namespace

native_stack::native_stack(const void* faulting)
    : end(backtrace(frames.data(), static_cast<int>(frames.size())))
{
  if (auto* const found = std::find(frames.data(), frames.data() + end, faulting); found != frames.data() + end)
  {
    *found = static_cast<char*>(*found) + 1; // It is the instruction itself, and no return address.
    first  = static_cast<int>(found - frames.data());
  }
}

void prepare_call_sites()
{
  find_python();
  [[maybe_unused]] const native_stack first;
}

bool is_in_math_library()
{
  const native_stack stack;
  return std::any_of(stack.frames.begin(), stack.frames.begin() + stack.end, [](const void* frame) {
    const std::string name = std::filesystem::path{locate(frame).module}.filename();
    const std::array libraries{"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse"};
    return std::any_of(libraries.begin(), libraries.end(), [&](const char* each) { return name.rfind(each, 0) == 0; });
  });
}

id current_site(const native_stack* native)
{
  if (const std::vector<python_frame> python = python_stack(); !python.empty())
  {
    return site_for(python, describe_python);
  }
  const native_stack stack = native != nullptr ? *native : native_stack{};
  return site_for(std::vector(stack.frames.begin() + stack.first, stack.frames.begin() + stack.end), describe_native);
}

} // namespace races
