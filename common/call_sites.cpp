#include "call_sites.h"

#include "callers.h"

#include <algorithm>
#include <execinfo.h>
#include <filesystem>
#include <link.h>

namespace common
{
namespace
{

struct described_frame
{
  std::string json;
  std::string place; // Empty for a frame that tells a user little.
};

described_frame describe_python(const source_line& source)
{
  const std::string line = std::to_string(std::max(source.line, 0));
  return {json_object({{"file", json_text(source.file)}, {"line", line}, {"function", json_text(source.function)}}),
          source.file.find("-packages/") == std::string::npos ? source.file + ':' + line : ""};
}

template <class Frame>
std::string key_for(const std::vector<Frame>& frames)
{
  return {reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof(Frame)};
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

described_frame describe_native(const void* return_address)
{
  const native_frame frame = locate(return_address);
  std::error_code deleted;
  const std::string path   = std::filesystem::canonical(frame.module, deleted);
  const std::string module = deleted ? frame.module : path;
  std::array<char, 24> offset{};
  std::snprintf(offset.data(), offset.size(), "+%#zx", static_cast<std::size_t>(frame.address));
  return {json_object({{"module", json_text(module)}, {"offset", std::to_string(frame.address)}}),
          is_below_callers(module) ? "" : std::filesystem::path{module}.filename().string() + offset.data()};
}

} // namespace

native_stack::native_stack(const void* start, bool is_return_address)
    : end(backtrace(frames.data(), static_cast<int>(frames.size())))
{
  if (auto* const found = std::find(frames.data(), frames.data() + end, start); found != frames.data() + end)
  {
    *found = static_cast<char*>(*found) + (is_return_address ? 0 : 1); // A frame is looked up one byte earlier.
    first  = static_cast<int>(found - frames.data());
  }
}

call_sites::call_sites(site_owner& owner, stack_cache& stacks)
    : owner_(owner)
    , stacks_(stacks)
{
  [[maybe_unused]] const native_stack first;
}

// `describe` gives the frames as JSON. It takes the loader's lock, so it runs outside ours.
template <class Frame, class Describe>
id call_sites::site_for(const std::string& key, const std::vector<Frame>& frames, Describe describe)
{
  {
    const auto lock = owner_.lock();
    if (const auto found = by_stack_.find(key); found != by_stack_.end())
    {
      return found->second;
    }
  }
  constexpr std::size_t most_places = 8;
  std::vector<std::string> described;
  std::string places;
  std::size_t place_count = 0;
  for (const Frame& frame : frames)
  {
    described_frame each = describe(frame);
    described.push_back(std::move(each.json));
    if (!each.place.empty() && ++place_count <= most_places)
    {
      places += (places.empty() ? "" : " < ") + each.place;
    }
  }
  const auto lock         = owner_.lock();
  const auto [at, is_new] = by_stack_.try_emplace(key, last_site_ + 1);
  if (is_new)
  {
    owner_.define_site(++last_site_, {{"frames", json_array(described)}}, std::move(places));
  }
  return at->second;
}

id call_sites::python_site()
{
  const std::uint64_t hash = python_.stack_hash();
  if (hash == 0)
  {
    return 0;
  }
  if (const auto lock = owner_.lock(); by_python_hash_.count(hash) != 0)
  {
    return by_python_hash_[hash];
  }
  const std::vector<python_frame> frames = python_.stack();
  bool in_graph_trees                    = false;
  const id site                          = site_for(key_for(frames), frames, [&](const python_frame& frame) {
    const source_line source = python_.source_of(frame);
    in_graph_trees           = in_graph_trees || source.file.find("/_inductor/cudagraph_trees.py") != std::string::npos;
    return describe_python(source);
  });
  const auto lock                        = owner_.lock();
  if (in_graph_trees)
  {
    in_graph_trees_.insert(site);
  }
  return by_python_hash_[hash] = site;
}

id call_sites::stack_site(const native_stack* native)
{
  if (const id site = python_site(); site != 0)
  {
    return site;
  }
  if (native != nullptr)
  {
    const std::vector frames(native->frames.begin() + native->first, native->frames.begin() + native->end);
    return site_for(key_for(frames), frames, describe_native);
  }
  const std::shared_ptr<unwound_stack> stack = stacks_.current();
  if (stack->site == 0)
  {
    stack->site = site_for(key_for(stack->frames), stack->frames, describe_native);
  }
  return stack->site;
}

id call_sites::with_backward_step(id stack)
{
  auto* const current_step = current_step_.load();
  const backward_step step = current_step != nullptr ? current_step() : backward_step{};
  if (step.node == nullptr)
  {
    return stack;
  }
  const auto lock         = owner_.lock();
  const auto [at, is_new] = by_step_.try_emplace({stack, step.node, step.forward}, last_site_ + 1);
  if (is_new)
  {
    owner_.define_site(
      ++last_site_,
      {{"stack", std::to_string(stack)}, {"node", json_text(step.node)}, {"forward", std::to_string(step.forward)}},
      owner_.place_of(step.forward != 0 ? step.forward : stack));
    if (in_graph_trees_.count(stack) != 0)
    {
      in_graph_trees_.insert(last_site_);
    }
  }
  return at->second;
}

id call_sites::current(const native_stack* native)
{
  const id site = with_backward_step(stack_site(native));
  owner_.set_current_site(site);
  return site;
}

id call_sites::current_if_users()
{
  return with_backward_step(python_.is_present() ? python_site() : stack_site(nullptr));
}

id call_sites::in_kernel(const std::vector<source_line>& lines)
{
  std::string key;
  for (const source_line& each : lines)
  {
    key += each.file + ':' + std::to_string(each.line) + '\n';
  }
  const auto describe = [](const source_line& source) {
    return described_frame{json_object({{"file", json_text(source.file)},
                                        {"line", std::to_string(std::max(source.line, 0))},
                                        {"module", json_text("GPU code")}}),
                           ""};
  };
  return lines.empty() ? 0 : site_for(key, lines, describe);
}

bool call_sites::is_in_graph_trees(id site) const
{
  const auto lock = owner_.lock();
  return in_graph_trees_.count(site) != 0;
}

} // namespace common
