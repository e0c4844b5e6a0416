// Each node takes the next number of its thread when it is made, and keeps that and the thread's. So the site of that
// call, stored under the two numbers, is the forward operator's.

#include "autograd.h"

#include "find_symbol.h"
#include "imports.h"

#include <typeinfo>

namespace common
{
namespace
{

// A std::shared_ptr, or in later versions a c10::intrusive_ptr, which is only the first word. Both are returned through
// memory.
struct node_pointer
{
  std::uint64_t* node  = nullptr;
  std::uint32_t* owner = nullptr;
};

struct forward_operator
{
  std::atomic<std::uint64_t> key;
  std::atomic<id> site;
};

// A graph of more nodes than this loses the lines of its oldest.
constexpr std::size_t most_nodes = 1U << 18U;

struct
{
  site_owner* owner;
  call_sites* sites;
  std::uint64_t (*next_number)();
  std::uint64_t (*thread_number)();
  void (*current_node)(node_pointer* result);
  std::array<forward_operator, most_nodes> operators;
} autograd_hook;

std::uint64_t node_key(std::uint64_t number, std::uint64_t thread)
{
  return number + (thread * 0x9E3779B97F4A7C15);
}

std::uint64_t number_new_node()
{
  const std::uint64_t number = autograd_hook.next_number();
  const auto remember        = [&] {
    const std::uint64_t key = node_key(number, autograd_hook.thread_number());
    forward_operator& entry = autograd_hook.operators[key % most_nodes];
    entry.site.store(autograd_hook.sites->python_site(), std::memory_order_relaxed);
    entry.key.store(key, std::memory_order_relaxed);
  };
  autograd_hook.owner->guarded(std::cref(remember));
  return number;
}

// The engine holds the node while it runs, so ours is never the last reference.
backward_step current_step()
{
  node_pointer current;
  autograd_hook.current_node(&current);
  if (current.node == nullptr)
  {
    return {};
  }
  const bool is_shared = current.owner != nullptr;
  if (is_shared)
  {
    __atomic_fetch_sub(&current.owner[2], 1, __ATOMIC_ACQ_REL);
  }
  else
  {
    __atomic_fetch_sub(&current.node[1], 1, __ATOMIC_ACQ_REL);
  }
  // Its own members follow the base class's, and the thread's number is the fourth.
  const std::uint64_t* const members = current.node + (is_shared ? 3 : 2);
  const std::uint64_t key            = node_key(members[0], members[3]);
  const forward_operator& entry      = autograd_hook.operators[key % most_nodes];
  const std::type_info* const type   = reinterpret_cast<const std::type_info* const*>(current.node[0])[-1];
  return {type->name(), entry.key == key ? entry.site.load() : 0};
}

} // namespace

void follow_autograd(site_owner& owner, call_sites& sites)
{
  constexpr const char* next_number = "_ZN2at15sequence_number17get_and_incrementEv";
  void* const core                  = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  if (core == nullptr || !find_symbol(next_number, autograd_hook.next_number, core)
      || !find_symbol("_ZN2at14RecordFunction15currentThreadIdEv", autograd_hook.thread_number, core)
      || !find_symbol("_ZN5torch8autograd16get_current_nodeEv", autograd_hook.current_node, core))
  {
    return;
  }
  autograd_hook.owner = &owner;
  autograd_hook.sites = &sites;
  for (void* const library : {core, dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD)})
  {
    if (library != nullptr)
    {
      redirect_import(library, next_number, reinterpret_cast<void*>(number_new_node));
    }
  }
  sites.follow_backward_passes(current_step);
}

} // namespace common
