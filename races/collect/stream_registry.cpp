#include "stream_registry.h"

#include "footprints.h"

namespace races
{
namespace
{

// A created stream, or a default stream with its context and, if it is per-thread, its thread.
using stream_key = std::tuple<CUstream, CUcontext, const void*>;

struct registry
{
  std::map<stream_key, stream_info> streams;
  std::map<CUstream, id> names;
  std::map<CUcontext, CUdevice> contexts;
  id last_number = 0;

  template <class Predicate>
  void forget_if(Predicate predicate)
  {
    const locked_session locked;
    for (auto at = streams.begin(); at != streams.end();)
    {
      const auto current = at++;
      if (predicate(current->first, current->second))
      {
        emit(operation_kind::destroy_stream, current->second.number);
        streams.erase(current);
      }
    }
  }
};

// Its address stands for the thread, and may be another's later.
struct thread_identity
{
  ~thread_identity()
  {
    guarded([this] {
      immortal<registry>().forget_if(
        [this](const stream_key& key, const stream_info&) { return std::get<2>(key) == this; });
    });
  }
};

const void* this_thread()
{
  thread_local const thread_identity identity;
  return &identity;
}

std::optional<stream_info> add_stream(const stream_key& key)
{
  CUstream handle   = std::get<0>(key);
  CUcontext context = nullptr;
  unsigned flags    = 0;
  if (driver.cuStreamGetCtx(handle, &context) != CUDA_SUCCESS
      || driver.cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS)
  {
    return std::nullopt;
  }
  CUcontext parent = parent_context(context);
  prepare_footprints(parent);

  registry& known = immortal<registry>();
  const locked_session locked;
  const auto [at, is_new] = known.streams.try_emplace(key, stream_info{known.last_number + 1, handle, parent});
  if (is_new)
  {
    operation op   = make_operation(operation_kind::create_stream, ++known.last_number);
    op.context     = id_of(parent);
    op.stream_type = (flags & CU_STREAM_NON_BLOCKING) != 0 ? stream_kind::non_blocking : stream_kind::blocking;
    if (handle == CU_STREAM_LEGACY)
    {
      op.stream_type = stream_kind::legacy;
      op.name        = locked->name("legacy default stream");
    }
    else if (handle == CU_STREAM_PER_THREAD)
    {
      op.name = locked->name("per-thread default stream");
    }
    if (const auto name = known.names.find(handle); name != known.names.end())
    {
      op.name = name->second;
    }
    emit(std::move(op));
  }
  return at->second;
}

template <class Parameters>
after_call destroy_stream(const Parameters& given, const api_call&)
{
  registry& known = immortal<registry>();
  const locked_session locked;
  known.names.erase(given.hStream);
  if (const auto entry = known.streams.extract({given.hStream, nullptr, nullptr}))
  {
    emit(operation_kind::destroy_stream, entry.mapped().number);
  }
  return {};
}

} // namespace

std::optional<stream_info> running_stream(CUstream stream, const api_call& call)
{
  CUstream handle               = explicit_handle(stream, call);
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (driver.cuStreamIsCapturing(handle, &capture) != CUDA_SUCCESS || capture != CU_STREAM_CAPTURE_STATUS_NONE)
  {
    return std::nullopt;
  }
  const bool is_default = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  const stream_key key{handle,
                       is_default ? parent_context(call.context) : nullptr,
                       handle == CU_STREAM_PER_THREAD ? this_thread() : nullptr};
  {
    const locked_session locked;
    const auto& streams = immortal<registry>().streams;
    if (const auto found = streams.find(key); found != streams.end())
    {
      return found->second;
    }
  }
  return add_stream(key);
}

// The driver announces every context but a green one.
CUcontext parent_context(CUcontext context)
{
  const auto& contexts = immortal<registry>().contexts;
  if (const locked_session locked; context == nullptr || contexts.count(context) != 0)
  {
    return context;
  }
  CUdevice device = 0;
  driver.cuCtxGetDevice_v2(&device, context);
  const locked_session locked;
  const auto parent =
    std::find_if(contexts.begin(), contexts.end(), [&](const auto& each) { return each.second == device; });
  return parent != contexts.end() ? parent->first : context;
}

void context_created(CUcontext context, CUdevice device)
{
  const locked_session locked;
  immortal<registry>().contexts[context] = device;
}

void forget_streams_of(CUcontext context)
{
  const locked_session locked;
  immortal<registry>().contexts.erase(context);
  immortal<registry>().forget_if(
    [&](const stream_key&, const stream_info& stream) { return stream.context == context; });
}

void name_stream(CUstream stream, const char* name)
{
  registry& known = immortal<registry>();
  const locked_session locked;
  CUstream handle     = stream != nullptr ? stream : CU_STREAM_LEGACY;
  known.names[handle] = locked->name(name);
  for (const auto& [key, each] : known.streams)
  {
    if (each.handle == handle)
    {
      operation op = make_operation(operation_kind::name_stream, each.number);
      op.name      = known.names[handle];
      emit(std::move(op));
    }
  }
}

void watch_streams()
{
  RACES_ON(cuStreamDestroy, destroy_stream);
  RACES_ON(cuStreamDestroy_v2, destroy_stream);
}

} // namespace races
