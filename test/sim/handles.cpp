// The table of live objects. A handle is a number that points at nothing.
#include "model.h"

namespace sim
{
machine& state()
{
  static auto* const only = new machine;
  return *only;
}

thread_state& this_thread()
{
  static thread_local thread_state mine;
  return mine;
}

void give_handle(const std::shared_ptr<object>& made)
{
  machine& m = state();
  if (m.reuse_handles && !m.free_handles.empty())
  {
    made->handle = m.free_handles.back();
    m.free_handles.pop_back();
  }
  else
  {
    constexpr std::uintptr_t first = 0x51d000000000;
    made->handle = reinterpret_cast<void*>(first + 64 * ++m.handles_made); // NOLINT(performance-no-int-to-ptr)
  }
  m.objects[made->handle] = made;
}

void destroy(object& gone)
{
  void* const handle = gone.handle;
  if (state().reuse_handles)
  {
    state().free_handles.push_back(handle);
  }
  state().objects.erase(handle);
}
} // namespace sim
