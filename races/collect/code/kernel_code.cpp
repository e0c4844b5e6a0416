#include "kernel_code.h"

#include "constant_reads.h"
#include "early_code.h"
#include "module_state.h"

#include <set>

namespace races
{
namespace
{

constexpr std::string_view code_section = ".text.";

// A loop that stores nothing else, around an instruction that can see others' writes.
bool has_polling_loop(const std::vector<instruction>& code)
{
  constexpr std::int64_t longest = 256;
  for (auto last = code.begin(); last != code.end(); ++last)
  {
    if (const std::int64_t length = last->is_branch() ? -last->distance() : 0;
        length > 0 && length <= std::min(longest, last - code.begin() + 1))
    {
      const auto is_work = [](const instruction& each) { return each.stores() && !each.may_poll(); };
      if (std::any_of(last + 1 - length, last, std::mem_fn(&instruction::may_poll))
          && std::none_of(last + 1 - length, last, is_work))
      {
        return true;
      }
    }
  }
  return false;
}

bool has_store_after_fence(const std::vector<instruction>& code)
{
  const control_flow flow{code};
  const instruction_set after = flow.after(flow.where(&instruction::is_system_fence));
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    if (after[index] && (code[index].stores() || code[index].is_return() || code[index].is_other_call()))
    {
      return true;
    }
  }
  return false;
}

// What a function does by itself.
struct function_facts
{
  std::uint16_t traits = 0;
  bool waits           = false;
  bool loads_pointers  = false;
  bool uses_module     = false;
  footprint constants{};
  std::map<std::uint64_t, std::string_view> references{}; // By offset. Calls of other functions are among them.
};

function_facts facts_of(const std::vector<instruction>& code)
{
  function_facts facts;
  bool has_fence = false;
  for (const instruction& each : code)
  {
    facts.traits |= each.is_trigger() ? triggers : 0;
    facts.waits = facts.waits || each.is_grid_wait();
    if (each.may_concern_memory())
    {
      facts.traits |= each.may_poll() ? may_poll : 0;
      facts.loads_pointers = facts.loads_pointers || each.may_load_pointer();
      has_fence            = has_fence || each.is_system_fence();
    }
  }
  facts.traits |= (facts.traits & may_poll) != 0 && has_polling_loop(code) ? spins : 0;
  facts.traits |= has_fence ? system_fence | (has_store_after_fence(code) ? stores_after_fence : 0) : 0;
  return facts;
}

class module_functions
{
public:
  explicit module_functions(const cubin& image)
      : image_(image)
  {
    const module_state state{image};
    std::vector<byte_range> variables;
    for (const cubin_symbol& each : constant_variables(image))
    {
      variables.push_back({each.offset, each.offset + each.size});
    }
    for (const auto& [section, bytes] : image.sections())
    {
      if (section.substr(0, code_section.size()) == code_section)
      {
        const std::string_view name         = section.substr(code_section.size());
        const std::vector<instruction> code = decode(bytes, image.architecture());
        function_facts& facts = functions_[name] = facts_of(code);
        facts.constants   = constant_reads(code, variables, image.section(".nv.constant2." + std::string{name}));
        facts.references  = image.relocations(section);
        facts.uses_module = state.forbids_copy() || state.is_used_by(name, code, facts.references);
      }
    }
    for (const cubin_symbol& each : image.symbols())
    {
      if (const auto found = functions_.find(each.name); found != functions_.end() && !each.is_kernel)
      {
        has_waiting_function_ = has_waiting_function_ || found->second.waits;
      }
    }
  }

  [[nodiscard]] bool has(std::string_view name) const
  {
    return functions_.count(name) != 0;
  }

  [[nodiscard]] kernel_code analyse(std::string_view name) const
  {
    const function_facts& own    = functions_.at(name);
    const std::string_view bytes = image_.section(std::string{code_section} + std::string{name});
    kernel_code kernel{0, bytes.size() / instruction_bytes};
    kernel.runs_in_copy = true;
    for (const function_facts* each : reached_from(name))
    {
      kernel.traits |= each->traits | (each != &own && (each->traits & may_poll) != 0 ? spins : 0);
      kernel.runs_in_copy        = kernel.runs_in_copy && !each->uses_module;
      kernel.may_follow_pointers = kernel.may_follow_pointers || each->loads_pointers || !each->constants.empty();
      std::copy_if(each->constants.begin(),
                   each->constants.end(),
                   std::back_inserter(kernel.constants),
                   [&](const access& read) { return each == &own || read.kind == access_kind::possible_read; });
    }
    const std::vector<instruction> code =
      own.waits || has_waiting_function_ ? decode(bytes, image_.architecture()) : std::vector<instruction>{};
    instruction_set waits(code.size());
    for (std::size_t index = 0; index < code.size(); ++index)
    {
      waits[index] = code[index].is_grid_wait() || (code[index].is_other_call() && call_may_wait(own, index));
    }
    if (std::find(waits.begin(), waits.end(), true) != waits.end())
    {
      find_early_part(kernel, code, control_flow{code}, std::move(waits));
    }
    else
    {
      kernel.traits |= never_waits | has_early_part;
    }
    return kernel;
  }

private:
  // The function and those that it calls, which are in sections of their own with -G or -rdc.
  [[nodiscard]] std::vector<const function_facts*> reached_from(std::string_view name) const
  {
    std::vector<const function_facts*> reached;
    std::set<std::string_view> seen;
    const auto add = [&](std::string_view function) {
      if (has(function) && seen.insert(function).second)
      {
        reached.push_back(&functions_.at(function));
      }
    };
    add(name);
    for (std::size_t index = 0; index < reached.size(); ++index) // NOLINT(modernize-loop-convert): It grows.
    {
      for (const auto& [offset, symbol] : reached[index]->references)
      {
        add(symbol);
      }
    }
    return reached;
  }

  // A call through a pointer may be to any function.
  [[nodiscard]] bool call_may_wait(const function_facts& caller, std::size_t index) const
  {
    const auto target = caller.references.find(index * instruction_bytes);
    if (target == caller.references.end())
    {
      return has_waiting_function_;
    }
    const std::vector<const function_facts*> reached = reached_from(target->second);
    return std::any_of(reached.begin(), reached.end(), [](const function_facts* each) { return each->waits; });
  }

  const cubin& image_;
  std::map<std::string_view, function_facts> functions_;
  bool has_waiting_function_ = false;
};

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
  const module_functions functions{image};
  const bool has_managed = std::any_of(image.symbols().begin(), image.symbols().end(), [](const cubin_symbol& each) {
    return each.is_variable && each.is_managed;
  });
  for (const cubin_symbol& each : image.symbols())
  {
    if (each.is_kernel && functions.has(each.name))
    {
      kernels.emplace(each.name, functions.analyse(each.name)).first->second.may_follow_pointers |= has_managed;
    }
  }
  return kernels;
}

} // namespace races
