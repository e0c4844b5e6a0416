// Misuse of flags in the type does not compile, and the error says why.
//
// RUN: %{expect_errors} %s %{cxx} %{precompiled}

#include <cuda_events/basic_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

using namespace cuda_events;

void elapsed_needs_timing(const basic_event<flags::timing>& timed,
                          const basic_event<>& plain,
                          const cuda::event& core,
                          const event_lease<>& lease)
{
  // error: elapsed time needs events with flags::timing
  elapsed(plain, timed);
  // error: elapsed time needs events with flags::timing
  elapsed(timed, core);
  // error: elapsed time needs events with flags::timing
  try_elapsed(lease, timed);
}

void export_needs_interprocess(const basic_event<flags::timing>& timed, const cuda::event& core)
{
  // error: export_handle needs an event with flags::interprocess
  export_handle(timed);
  // error: export_handle needs an event with flags::interprocess
  export_handle(core);
  // error: deleted.*export_handle
  export_handle(basic_event<flags::interprocess>{cuda::no_init});
}

// error: cannot have both flags::timing and flags::interprocess
constexpr auto timed_and_shared = sizeof(basic_event<flags::timing | flags::interprocess>);
// error: flags::dynamic stands alone
constexpr auto dynamic_and_timed = sizeof(basic_event<flags::dynamic | flags::timing>);

void flags_are_given_in_one_place(cuda::device_ref device, cuda::stream_ref stream, event_pool& pool)
{
  // error: only a flags::dynamic event takes flags at run time
  basic_event<flags::timing> twice{device, flags::blocking_sync};
  // error: a pooled event may only have flags::timing and flags::blocking_sync
  pool.record<flags::interprocess>(stream);
}

void a_view_claims_no_flag_that_its_source_lacks(const basic_event<flags::blocking_sync>& blocking,
                                                 basic_event_ref<> view,
                                                 const cuda::event& core)
{
  // error: conversion from.*basic_event<.*to.*basic_event_ref<.*timing
  basic_event_ref<flags::timing> of_owner = blocking;
  // error: conversion from.*basic_event_ref<.*to.*basic_event_ref<.*timing
  basic_event_ref<flags::timing> of_view = view;
  // error: conversion from.*cuda::.*event.*to.*basic_event_ref<.*timing
  basic_event_ref<flags::timing> of_core = core;
  // error: no matching.*basic_event_ref<.*timing
  basic_event_ref<flags::timing> even_explicitly{blocking};
}

void unchecked_views_are_explicit(const basic_event<flags::dynamic>& chosen, cudaEvent_t handle)
{
  // error: conversion from.*basic_event<.*dynamic.*to.*basic_event_ref<.*timing
  basic_event_ref<flags::timing> of_dynamic = chosen;
  // error: conversion from.*cudaEvent_t.*to.*basic_event_ref<.*timing
  basic_event_ref<flags::timing> of_handle = handle;
  // error: deleted.*basic_event_ref
  basic_event_ref<> of_null{nullptr};
}
