//! @file
//! Events shared between processes.

#pragma once

#include <cuda_events/basic_event.h>

#include <algorithm>
#include <iterator>

CUDA_EVENTS_BEGIN_NAMESPACE

//! Names an event to another process. It is trivially copyable: send its bytes through any channel.
struct ipc_handle
{
  ::cudaIpcEventHandle_t native; //!< The same bytes that the CUDA runtime's IPC calls give and take.
};

CUDA_EVENTS_BEGIN_FUNCTIONS

//! A handle that another process can import. `event` must live until every importer has destroyed its copy.
//! @throws cuda::cuda_error if a dynamic event lacks `flags::interprocess`.
template <class Event>
[[nodiscard]] ipc_handle export_handle(const Event& event)
{
  static_assert(has_flags_v<Event, flags::interprocess> || detail::is_dynamic<Event>,
                "export_handle needs an event with flags::interprocess");
  constexpr const char* operation = "export an event";
  detail::require_flags(event, flags::interprocess, operation);
  cudaEvent_t handle = detail::checked(detail::handle_of(event), operation);

  const detail::relaxed_capture_scope relaxed{operation};
  ipc_handle exported{};
  detail::result outcome = detail::driver::event_export(&exported.native, handle);
  // The driver wants a current context, and will not say which is the event's. It is among those that are running.
  for (int device = 0; outcome.status == cudaErrorDeviceUninitialized && device < detail::device_count(operation);
       ++device)
  {
    if (detail::context running = detail::running_primary_context(device, operation))
    {
      const detail::context_scope scope{running, operation};
      outcome = detail::driver::event_export(&exported.native, handle);
    }
  }
  detail::check_status(outcome, operation);
  return exported;
}

//! The handle of a temporary owner would name a destroyed event.
template <class Event, std::enable_if_t<detail::is_owner<Event>, int> = 0>
ipc_handle export_handle(const Event&& temporary_owner) = delete;

//! Opens on `device` an event that another process exported. Destroy it before the exporter destroys its own.
//! @throws cuda::cuda_error if this process exported it, or the bytes are no handle.
[[nodiscard]] inline basic_event<flags::interprocess> import_handle(const ipc_handle& handle, ::cuda::device_ref device)
{
  constexpr const char* operation = "import an event";
  const auto& bytes               = handle.native.reserved;
  if (std::count(std::begin(bytes), std::end(bytes), '\0') == sizeof bytes)
  {
    detail::refuse(cudaErrorInvalidValue, operation, "the handle is all zero: it is not an exported event handle");
  }
  const detail::context_scope scope{detail::primary_context(device.get(), operation), operation};
  const detail::relaxed_capture_scope relaxed{operation};
  cudaEvent_t event = nullptr;
  detail::check_status(detail::driver::event_import(&event, handle.native), operation);
  detail::trace_creation(event);
  return basic_event<flags::interprocess>::from_native_handle(event);
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
