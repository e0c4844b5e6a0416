// State that the library keeps for a context from one call to the next.

#pragma once

#include <cuda_events/detail/driver/context.h>

#include <memory>

CUDA_EVENTS_BEGIN_DETAIL

// The context's one `State`, made from `arguments` at the first call. It is keyed by the context's id, so a reset
// starts afresh, and never freed, so that a static's destructor may still use it. There is no lock for a child to
// inherit.
template <class State, class... Arguments>
State& per_context(unique_id context_id, Arguments... arguments)
{
  struct node
  {
    unique_id context_id;
    node* next;
    State state;
  };
  static node* all = nullptr;
  node* first      = __atomic_load_n(&all, __ATOMIC_ACQUIRE);
  while (true)
  {
    for (node* each = first; each != nullptr; each = each->next)
    {
      if (each->context_id == context_id)
      {
        return each->state;
      }
    }
    keep_loaded(); // Otherwise each load of a plugin would leave another state behind.
    std::unique_ptr<node> made{new node{context_id, first, State{arguments...}}};
    if (__atomic_compare_exchange_n(&all, &first, made.get(), false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    {
      return made.release()->state;
    }
  }
}

CUDA_EVENTS_END_DETAIL
