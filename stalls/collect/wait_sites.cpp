#include "wait_sites.h"

#include "../../common/autograd.h"

#include <algorithm>

namespace stalls
{
namespace
{

constexpr std::string_view operator_prefix = "_ZN2at4_ops";

// The mangled name of the PyTorch operator that Python or the backward pass has called, or else the calling library.
std::string origin_among(const common::caller_list& callers)
{
  std::string origin = callers.empty() ? "" : callers.front()->path;
  for (const common::caller* each : callers)
  {
    if (each->is_named("_PyEval_EvalFrame"))
    {
      break;
    }
    if (each->is_named(operator_prefix))
    {
      origin = each->function;
    }
  }
  return origin;
}

} // namespace

number wait_sites::native_origin()
{
  const std::shared_ptr<common::unwound_stack> stack = stacks_.current();
  const std::size_t hash                             = std::hash<std::string_view>{}(
    {reinterpret_cast<const char*>(stack->frames.data()), stack->frames.size() * sizeof(void*)});
  if (const auto lock = records_.lock(); origins_by_stack_.count(hash) != 0)
  {
    return origins_by_stack_[hash];
  }
  const common::caller_list callers = callers_.current();
  const auto is_pytorch             = [](const common::caller* each) { return each->is_in("libtorch"); };
  if (std::any_of(callers.begin(), callers.end(), is_pytorch) && !follows_autograd_.exchange(true))
  {
    common::follow_autograd(records_, sites_);
    on_pytorch_();
  }
  const std::string origin = origin_among(callers);
  const auto lock          = records_.lock();
  const number index       = std::find(origins_.begin(), origins_.end(), origin) - origins_.begin();
  if (index == static_cast<number>(origins_.size()))
  {
    origins_.push_back(origin);
  }
  return origins_by_stack_[hash] = index;
}

number wait_sites::current(call_kind kind, const char* kernel)
{
  const common::id stack = sites_.current_if_users();
  // A library's own threads poll and sleep while they have nothing to do.
  if ((is_query(kind) || kind == call_kind::hold_stream || kind == call_kind::hidden_wait) && stack == 0)
  {
    return 0;
  }
  // It is slow to find, and no operator makes a wait between calls.
  const number origin = sites_.python().is_present() && kind != call_kind::hidden_wait ? native_origin() : 0;
  const auto lock     = records_.lock();
  if (is_query(kind) && origins_[origin].rfind(operator_prefix, 0) == 0)
  {
    return 0;
  }
  const auto [at, is_new] = numbers_.try_emplace({stack, origin, manages_memory(kind)}, numbers_.size() + 1);
  if (is_new)
  {
    records_.add_line(common::record_line("wait",
                                          {{"id", std::to_string(at->second)},
                                           {"site", std::to_string(stack)},
                                           {"memory", manages_memory(kind) ? "true" : "false"},
                                           {"kernel", common::json_text(kernel != nullptr ? kernel : "")},
                                           {"origin", common::json_text(origins_[origin])}}));
  }
  return at->second;
}

} // namespace stalls
