#include "kernel_code.h"

#include "constant_reads.h"

#include <set>

namespace races
{
namespace
{

constexpr std::string_view code_section = ".text.";

std::vector<instruction> decode(std::string_view bytes, int architecture)
{
  std::vector<instruction> code;
  code.reserve(bytes.size() / instruction_bytes);
  for (std::size_t at = 0; at + instruction_bytes <= bytes.size(); at += instruction_bytes)
  {
    code.emplace_back(&bytes[at], architecture);
  }
  return code;
}

// What any of the module's separately compiled functions does. A kernel that calls one may call each.
struct callees
{
  std::uint8_t traits = 0;
  bool waits          = false;
  footprint constants;
};

std::uint8_t traits_in(const std::vector<instruction>& code)
{
  unsigned traits = 0;
  for (const instruction& each : code)
  {
    traits |= each.is_trigger() ? triggers : 0;
    if (each.may_concern_memory())
    {
      traits |= (each.may_poll() ? may_poll : 0) | (each.is_system_store() ? system_stores : 0)
              | (each.is_system_fence() ? system_fence : 0);
    }
  }
  return traits;
}

bool has(const std::vector<instruction>& code, bool (instruction::*test)() const)
{
  return std::any_of(code.begin(), code.end(), std::mem_fn(test));
}

// An instruction is early if a wait can follow it, and it cannot follow one. So the code of a warp that relies on
// another warp's wait, through a barrier, is not early.
void find_early_part(kernel_code& kernel, const std::vector<instruction>& code, bool calls_wait)
{
  const control_flow flow{code};
  instruction_set waits =
    flow.where([&](const instruction& each) { return each.is_grid_wait() || (calls_wait && each.is_other_call()); });
  const instruction_set before = flow.before(waits);
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    if (const std::size_t callee = index + 1 + code[index].distance();
        code[index].is_local_call() && callee < code.size())
    {
      waits[index] = before[callee];
    }
  }
  const instruction_set after = flow.after(waits);
  const instruction_set without =
    flow.from_entry(flow.where([](const instruction& each) { return each.is_grid_wait() && !each.is_predicated(); }));
  instruction_set early(code.size());
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    const bool accesses = code[index].accesses_global_memory();
    early[index]        = before[index] && !after[index];
    kernel.traits |=
      (early[index] && accesses ? has_early_part : 0) | (early[index] && code[index].is_trigger() ? triggers_early : 0);
    kernel.may_skip_wait = kernel.may_skip_wait || (accesses && after[index] && without[index]);
  }
  if ((kernel.traits & has_early_part) != 0)
  {
    kernel.early = std::move(early);
  }
}

kernel_code analyse(const std::vector<instruction>& code, footprint constants, const callees& others)
{
  kernel_code kernel{traits_in(code), code.size()};
  kernel.constants = std::move(constants);
  const bool calls = has(code, &instruction::is_other_call);
  if (calls)
  {
    kernel.traits |= others.traits;
    kernel.constants.insert(kernel.constants.end(), others.constants.begin(), others.constants.end());
  }
  if (has(code, &instruction::is_grid_wait) || (calls && others.waits))
  {
    find_early_part(kernel, code, others.waits);
  }
  else
  {
    kernel.traits |= never_waits | has_early_part;
  }
  return kernel;
}

} // namespace

std::vector<cubin_symbol> constant_variables(const cubin& image)
{
  std::vector<cubin_symbol> found;
  std::copy_if(image.symbols().begin(), image.symbols().end(), std::back_inserter(found), [](const cubin_symbol& each) {
    return each.is_variable && each.size != 0 && each.section == ".nv.constant3";
  });
  std::sort(found.begin(), found.end(), [](const auto& left, const auto& right) { return left.offset < right.offset; });
  return found;
}

std::unordered_map<std::string, kernel_code> kernels_in(const cubin& image)
{
  std::unordered_map<std::string, kernel_code> kernels;
  if (image.architecture() < 75 || image.architecture() > 121)
  {
    return kernels;
  }
  std::vector<byte_range> variables;
  for (const cubin_symbol& each : constant_variables(image))
  {
    variables.push_back({each.offset, each.offset + each.size});
  }
  std::map<std::string_view, std::string_view> entries; // The name of each kernel, by its section.
  for (const cubin_symbol& each : image.symbols())
  {
    if (each.is_kernel)
    {
      entries.emplace(each.section, each.name);
    }
  }

  const auto constants_in = [&](const std::vector<instruction>& code, std::string_view section) {
    const std::string literals =
      ".nv.constant2." + std::string{section.substr(std::min(code_section.size(), section.size()))};
    return constant_reads(code, variables, image.section(literals));
  };
  callees others;
  for (const auto& [name, bytes] : image.sections())
  {
    if (name.substr(0, code_section.size()) == code_section && entries.count(name) == 0)
    {
      const std::vector<instruction> code = decode(bytes, image.architecture());
      const footprint reads               = constants_in(code, name);
      others.traits |= traits_in(code);
      others.waits = others.waits || has(code, &instruction::is_grid_wait);
      std::copy_if(reads.begin(), reads.end(), std::back_inserter(others.constants), [](const access& each) {
        return each.kind == access_kind::possible_read;
      });
    }
  }
  for (const auto& [section, name] : entries)
  {
    if (const std::vector<instruction> code = decode(image.section(section), image.architecture()); !code.empty())
    {
      kernels.emplace(name, analyse(code, constants_in(code, section), others));
    }
  }
  return kernels;
}

} // namespace races
