#include "early_code.h"

namespace races
{
namespace
{

// The subroutines of the calls that `matches`.
instruction_set subroutines(const std::vector<instruction>& code,
                            const control_flow& flow,
                            const std::function<bool(std::size_t)>& matches)
{
  instruction_set starts(code.size());
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    if (const std::size_t callee = index + 1 + code[index].distance();
        code[index].is_local_call() && callee < code.size() && matches(index))
    {
      starts[callee] = true;
    }
  }
  return flow.after(std::move(starts));
}

} // namespace

// An instruction is early if it cannot follow a wait, and either a wait can follow it, or nothing before it can wait
// for another thread. So the code of a warp that relies on another warp's wait, through a barrier, is not early.
void find_early_part(kernel_code& kernel,
                     const std::vector<instruction>& code,
                     const control_flow& flow,
                     instruction_set waits)
{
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
  const instruction_set after_others =
    flow.after(flow.where([](const instruction& each) { return !each.is_independent(); }));
  const instruction_set without =
    flow.from_entry(flow.where([](const instruction& each) { return each.is_grid_wait() && !each.is_predicated(); }));
  const instruction_set called_before =
    subroutines(code, flow, [&](std::size_t call) { return before[call] && !after[call]; });
  const instruction_set called_elsewhere =
    subroutines(code, flow, [&](std::size_t call) { return !before[call] && !called_before[call]; });
  instruction_set early(code.size());
  for (std::size_t index = 0; index < code.size(); ++index)
  {
    const bool leads_to_wait = !after[index] && (before[index] || (called_before[index] && !called_elsewhere[index]));
    const bool accesses      = code[index].accesses_global_memory() && without[index];
    early[index]             = leads_to_wait || !after_others[index];
    kernel.traits |= (early[index] && accesses ? has_early_part : 0)
                   | (leads_to_wait && code[index].is_trigger() ? triggers_early : 0);
    kernel.may_skip_wait =
      kernel.may_skip_wait || (accesses && !early[index]) || (without[index] && code[index].is_other_call());
  }
  if ((kernel.traits & has_early_part) != 0)
  {
    kernel.early = std::move(early);
  }
}

} // namespace races
