// Misuse of the core does not compile, be the core ours or NVIDIA's.
//
// RUN: %{expect_errors} %s %{cxx} %{precompiled}

#include <cuda/devices>
#include <cuda/stream>

void literals_are_no_handles()
{
  // error: deleted.*event_ref
  cuda::event_ref event_from_zero{0};
  // error: deleted.*event_ref
  cuda::event_ref event_from_null{nullptr};
  // error: deleted.*stream_ref
  cuda::stream_ref stream_from_zero{0};
  // error: deleted.*stream_ref
  cuda::stream_ref stream_from_null{nullptr};
  // error: deleted.*from_native_handle
  cuda::event::from_native_handle(0);
  // error: deleted.*from_native_handle
  cuda::event::from_native_handle(nullptr);
  // error: deleted.*from_native_handle
  cuda::timed_event::from_native_handle(0);
  // error: deleted.*from_native_handle
  cuda::timed_event::from_native_handle(nullptr);
  // error: deleted.*from_native_handle
  cuda::stream::from_native_handle(0);
  // error: deleted.*from_native_handle
  cuda::stream::from_native_handle(nullptr);
}

void owners_are_not_copied(cuda::event& plain, cuda::timed_event& timed, cuda::stream& stream)
{
  // error: deleted.*event
  cuda::event plain_copy{plain};
  // error: deleted.*timed_event
  cuda::timed_event timed_copy{timed};
  // error: deleted.*stream
  cuda::stream stream_copy{stream};
  // error: deleted.*operator ?'?=
  plain = timed;
  // error: deleted.*operator ?'?=
  timed = static_cast<const cuda::timed_event&>(timed);
  // error: deleted.*operator ?'?=
  stream = static_cast<const cuda::stream&>(stream);
}

void nothing_is_made_by_default()
{
  // error: no matching.*event_ref
  cuda::event_ref view;
  // error: no matching.*event
  cuda::event plain;
  // error: no matching.*timed_event
  cuda::timed_event timed;
  // error: no matching.*stream
  cuda::stream stream;
}

void nothing_is_made_implicitly(cuda::stream_ref stream, cuda::device_ref device)
{
  // error: conversion from.*stream_ref.*to.*event
  cuda::event from_stream = stream;
  // error: conversion from.*device_ref.*to.*event
  cuda::event from_device = device;
  // error: conversion from.*stream_ref.*to.*timed_event
  cuda::timed_event timed = stream;
  // error: conversion from.*device_ref.*to.*stream
  cuda::stream owner = device;
  // error: conversion from.*no_init_t.*to.*event
  cuda::event empty = cuda::no_init;
}

void handles_are_not_adopted_implicitly(cudaEvent_t event, cudaStream_t stream, cuda::event_ref view)
{
  // error: private
  cuda::event plain{event};
  // error: private
  cuda::timed_event timed{event};
  // error: conversion from.*cudaEvent_t.*to.*event
  cuda::event converted = event;
  // error: conversion from.*event_ref.*to.*event
  cuda::event from_view = view;
  // error: conversion from.*cudaStream_t.*to.*stream
  cuda::stream owner = stream;
}

void handles_do_not_leak_out(cuda::event_ref event, cuda::stream_ref stream)
{
  // error: (cannot convert|no viable conversion).*event_ref.*cudaEvent_t
  cudaEvent_t event_handle = event;
  // error: (cannot convert|no viable conversion).*stream_ref.*cudaStream_t
  cudaStream_t stream_handle = stream;
  // error: (cannot convert|no viable conversion).*event_ref.*bool
  bool held = event;
}

void only_timed_events_subtract(cuda::event& plain, cuda::timed_event& timed, cuda::event_ref view)
{
  // error: no match for 'operator-'|invalid operands
  plain - plain;
  // error: no match for 'operator-'|invalid operands
  timed - plain;
  // error: no match for 'operator-'|invalid operands
  view - view;
  // error: no match for 'operator\+'|invalid operands
  timed + timed;
  // error: conversion from.*event.*to.*timed_event
  cuda::timed_event promoted = static_cast<cuda::event&&>(plain);
}

void flags_are_not_numbers(cuda::stream_ref stream)
{
  // error: (cannot convert|cannot initialize).*(int.*event_flags|event_flags.*int)
  stream.record_event(cudaEventBlockingSync);
  // error: no match for 'operator&'|invalid operands
  cuda::event_flags::none& cuda::event_flags::blocking_sync;
}

struct throwing_environment
{
  cudaStream_t query(cuda::get_stream_t) const;
};

void get_stream_needs_a_stream(throwing_environment environment)
{
  // error: no match.*get_stream_t
  cuda::get_stream(1);
  // error: static.assert
  cuda::get_stream(environment);
}
