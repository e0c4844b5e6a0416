#include "stream_registry.h"

namespace races
{

template <class Predicate>
void stream_registry::forget_if(Predicate predicate)
{
  const auto lock = session_.lock();
  for (auto at = streams_.begin(); at != streams_.end();)
  {
    const auto current = at++;
    if (predicate(current->first, current->second))
    {
      session_.emit(operation_kind::destroy_stream, current->second.number);
      streams_.erase(current);
    }
  }
}

stream_registry::stream_registry(session& state, const driver_api& driver, footprint_reader& reader)
    : session_(state)
    , driver_(driver)
    , reader_(reader)
{
  pthread_key_create(&thread_end_, [](void* registry) {
    auto& self = *static_cast<stream_registry*>(registry);
    self.session_.guarded([&] {
      self.forget_if([](const stream_key& key, const stream_info&) { return std::get<2>(key) == &this_thread(); });
    });
  });
}

// The address may be another thread's later, so this one's streams end with it.
const void* stream_registry::thread_identity()
{
  pthread_setspecific(thread_end_, this);
  return &this_thread();
}

std::optional<stream_info> stream_registry::add(const stream_key& key)
{
  CUstream handle   = std::get<0>(key);
  CUcontext context = nullptr;
  unsigned flags    = 0;
  if (driver_.cuStreamGetCtx(handle, &context) != CUDA_SUCCESS
      || driver_.cuStreamGetFlags(handle, &flags) != CUDA_SUCCESS)
  {
    return std::nullopt;
  }
  CUcontext parent = parent_context(context);
  reader_.prepare(parent);

  const auto lock         = session_.lock();
  const auto [at, is_new] = streams_.try_emplace(key, stream_info{last_number_ + 1, handle, parent});
  if (is_new)
  {
    operation op   = make_operation(operation_kind::create_stream, ++last_number_);
    op.context     = id_of(parent);
    op.stream_type = (flags & CU_STREAM_NON_BLOCKING) != 0 ? stream_kind::non_blocking : stream_kind::blocking;
    if (handle == CU_STREAM_LEGACY)
    {
      op.stream_type = stream_kind::legacy;
      op.name        = session_.name("legacy default stream");
    }
    else if (handle == CU_STREAM_PER_THREAD)
    {
      op.name = session_.name("per-thread default stream");
    }
    if (const auto name = names_.find(handle); name != names_.end())
    {
      op.name = name->second;
    }
    session_.emit(std::move(op));
  }
  return at->second;
}

void stream_registry::forget(CUstream stream)
{
  const auto lock = session_.lock();
  names_.erase(stream);
  if (const auto entry = streams_.extract({stream, nullptr, nullptr}))
  {
    session_.emit(operation_kind::destroy_stream, entry.mapped().number);
  }
}

std::optional<stream_info> stream_registry::running(CUstream stream, const api_call& call)
{
  CUstream handle               = explicit_handle(stream, call);
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (driver_.cuStreamIsCapturing(handle, &capture) != CUDA_SUCCESS || capture != CU_STREAM_CAPTURE_STATUS_NONE)
  {
    return std::nullopt;
  }
  const bool is_default = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
  const stream_key key{handle,
                       is_default ? parent_context(call.context) : nullptr,
                       handle == CU_STREAM_PER_THREAD ? thread_identity() : nullptr};
  {
    const auto lock = session_.lock();
    if (const auto found = streams_.find(key); found != streams_.end())
    {
      return found->second;
    }
  }
  return add(key);
}

id stream_registry::number_of(CUstream stream, CUcontext context)
{
  CUcontext current = nullptr;
  driver_.cuCtxGetCurrent(&current);
  std::optional<context_scope> scope;
  if (context != nullptr && context != current)
  {
    scope.emplace(driver_, current = context);
  }
  const std::optional<stream_info> found = running(stream, {current, false});
  return found ? found->number : 0;
}

// The driver announces every context but a green one.
CUcontext stream_registry::parent_context(CUcontext context)
{
  if (const auto lock = session_.lock(); context == nullptr || contexts_.count(context) != 0)
  {
    return context;
  }
  CUdevice device = 0;
  driver_.cuCtxGetDevice_v2(&device, context);
  const auto lock = session_.lock();
  const auto parent =
    std::find_if(contexts_.begin(), contexts_.end(), [&](const auto& each) { return each.second == device; });
  return parent != contexts_.end() ? parent->first : context;
}

bool stream_registry::has_context(CUcontext context) const
{
  const auto lock = session_.lock();
  return contexts_.count(context) != 0;
}

void stream_registry::add_context(CUcontext context, CUdevice device)
{
  const auto lock    = session_.lock();
  contexts_[context] = device;
}

void stream_registry::forget(CUcontext context)
{
  const auto lock = session_.lock();
  contexts_.erase(context);
  forget_if([&](const stream_key&, const stream_info& stream) { return stream.context == context; });
}

void stream_registry::name(CUstream stream, const char* text)
{
  const auto lock = session_.lock();
  CUstream handle = stream != nullptr ? stream : CU_STREAM_LEGACY;
  names_[handle]  = session_.name(text);
  for (const auto& [key, each] : streams_)
  {
    if (each.handle == handle)
    {
      operation op = make_operation(operation_kind::name_stream, each.number);
      op.name      = names_[handle];
      session_.emit(std::move(op));
    }
  }
}

} // namespace races
