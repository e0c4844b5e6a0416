// What flags in the type promise.
//
// RUN: %{cxx} %{precompiled} -fsyntax-only %s

#include <cuda_events/basic_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/pool.h>

#include <type_traits>

using namespace cuda_events;

using timed_and_blocking = basic_event<flags::timing | flags::blocking_sync>;

static_assert(std::is_same_v<timed_and_blocking, basic_event<flags::blocking_sync | flags::timing>>);

static_assert(has_flags_v<timed_and_blocking, flags::timing> && has_flags_v<cuda::timed_event, flags::timing>);
static_assert(!has_flags_v<timed_and_blocking, flags::interprocess> && !has_flags_v<cuda::event, flags::timing>);

// Static flags cost no space.
static_assert(sizeof(timed_and_blocking) == sizeof(basic_event<>));
static_assert(sizeof(basic_event_ref<flags::timing>) == sizeof(cudaEvent_t));

static_assert(std::is_convertible_v<const timed_and_blocking&, basic_event_ref<flags::timing>>);
static_assert(std::is_convertible_v<const cuda::timed_event&, basic_event_ref<flags::timing>>);
static_assert(std::is_convertible_v<const event_lease<flags::timing>&, basic_event_ref<flags::timing>>);
static_assert(std::is_constructible_v<basic_event_ref<flags::timing>, const basic_event<flags::dynamic>&>);
static_assert(std::is_constructible_v<basic_event_ref<flags::timing>, cudaEvent_t>);

static_assert(std::is_convertible_v<const timed_and_blocking&, cuda::event_ref>);
static_assert(std::is_convertible_v<const event_lease<>&, cuda::event_ref>);
static_assert(std::is_convertible_v<basic_event_ref<>, cuda::event_ref>);

static_assert(std::is_trivially_copyable_v<ipc_handle> && std::is_trivially_copyable_v<basic_event_ref<>>);
