// Creating streams and asking about them.
#include "entry.h"

namespace sim
{
namespace
{
void enlist(const std::shared_ptr<stream>& s, const std::shared_ptr<context>& owner)
{
  s->owner = owner;
  s->id    = ++state().last_id;
  streams_of(*owner); // Forgets those that have gone.
  owner->streams.push_back(s);
  if (owner->parent)
  {
    owner->parent->streams.push_back(s);
  }
}

std::shared_ptr<stream> uncaptured(CUstream handle)
{
  auto s = find_stream(handle);
  forbid_in_capture(*s);
  return s;
}

//! All that a query or sync of the stream covers.
std::vector<std::shared_ptr<task>> outstanding(stream& s)
{
  potentially_unsafe();
  require_healthy(*s.owner);
  auto work = &s == s.owner->legacy.get() ? implicit_predecessors(s) : std::vector<std::shared_ptr<task>>{};
  work.push_back(s.last);
  return work;
}
} // namespace

void create_stream(CUstream* out, const std::shared_ptr<context>& owner, unsigned flags, int priority)
{
  require(flags <= CU_STREAM_NON_BLOCKING);
  require_healthy(*owner);
  const auto s = make<stream>();
  s->flags     = flags;
  s->priority  = std::clamp(priority, -5, 0);
  enlist(s, owner);
  give(out, *s);
}

std::shared_ptr<stream> find_stream(CUstream handle)
{
  if (handle != nullptr && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD)
  {
    return find<stream>(handle);
  }
  const auto c = current_context();
  require(handle != CU_STREAM_PER_THREAD || !c->parent, CUDA_ERROR_INVALID_HANDLE); // A green context has none.
  auto& s = handle == CU_STREAM_PER_THREAD ? c->per_thread[this_thread().id] : c->legacy;
  if (!s)
  {
    s = std::make_shared<stream>();
    enlist(s, c);
  }
  return s;
}

void serve_streams()
{
  serve("cuStreamCreate", [](CUstream* out, unsigned flags) { create_stream(out, current_context(), flags, 0); });
  serve("cuStreamCreateWithPriority",
        [](CUstream* out, unsigned flags, int priority) { create_stream(out, current_context(), flags, priority); });
  serve("cuStreamDestroy", [](CUstream handle) { destroy(*find<stream>(handle)); });
  serve("cuStreamGetCtx", [](CUstream handle, CUcontext* out) { give(out, *find_stream(handle)->owner); });
  serve("cuStreamGetCtx_v2", [](CUstream handle, CUcontext* out, void** green) {
    const auto owner = find_stream(handle)->owner;
    give(out, *root_of(owner));
    *green = owner->parent ? owner->handle : nullptr;
  });
  serve("cuStreamGetPriority", [](CUstream handle, int* priority) { *priority = find_stream(handle)->priority; });
  serve("cuStreamGetId", [](CUstream handle, unsigned long long* id) { *id = uncaptured(handle)->id; });
  serve("cuStreamGetFlags", [](CUstream handle, unsigned* flags) { *flags = uncaptured(handle)->flags; });
  serve("cuStreamGetDevice", [](CUstream handle, CUdevice* device) { *device = uncaptured(handle)->owner->device; });
  serve("cuStreamSetAttribute", [](CUstream handle, CUstreamAttrID which, const CUstreamAttrValue* value) {
    find_stream(handle);
    require(which == CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW && value->accessPolicyWindow.num_bytes <= 1U << 16U);
  });
  serve("cuStreamCopyAttributes",
        [](CUstream to, CUstream from) { find_stream(to)->priority = find_stream(from)->priority; });
  serve("cuStreamQuery", [](CUstream handle) {
    const auto s = uncaptured(handle);
    block_until([&] { return s->blocked_launches == 0; });
    const auto work = outstanding(*s);
    return std::all_of(work.begin(), work.end(), observe) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
  serve("cuStreamSynchronize", [](CUstream handle) {
    const auto s = uncaptured(handle);
    for (const auto& work : outstanding(*s))
    {
      finish(work, *s->owner);
    }
  });
}
} // namespace sim
