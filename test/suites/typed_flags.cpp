// basic_event, basic_event_ref and their flags.
#include <support/library.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/sync.h>

using events::basic_event;
using events::basic_event_ref;
using events::flags;
using test::streams_fixture;

namespace
{
template <flags Flags>
std::uint64_t flags_given_to_driver()
{
  const test::call_log log;
  const basic_event<Flags> event{test::device};
  const std::uint64_t given = test::created_flags(log);
  CHECK(event.flags() == Flags);
  const basic_event<flags::dynamic> dynamic{test::device, Flags};
  CHECK(dynamic.flags() == Flags);
  CHECK(log.calls("cuEventCreate").at(1).arguments[1] == given);
  return given;
}

flags overload_for(basic_event_ref<flags::timing> /*event*/)
{
  return flags::timing;
}

flags overload_for(basic_event_ref<flags::interprocess> /*event*/)
{
  return flags::interprocess;
}
} // namespace

TEST_CASE("Flags are part of the type, in any order, and take no space", "[flags]")
{
  using both = basic_event<flags::timing | flags::blocking_sync>;
  STATIC_CHECK(std::is_same_v<both, basic_event<flags::blocking_sync | flags::timing>>);
  STATIC_CHECK(sizeof(both) == sizeof(cudaEvent_t));
  STATIC_CHECK(sizeof(basic_event_ref<flags::timing>) == sizeof(cudaEvent_t));
  STATIC_CHECK(events::has_flags_v<const both&, flags::timing>);
  STATIC_CHECK(events::has_flags_v<cuda::timed_event, flags::timing>);
  STATIC_CHECK_FALSE(events::has_flags_v<both, flags::timing | flags::interprocess>);
  STATIC_CHECK_FALSE(events::has_flags_v<cuda::event, flags::timing>);
  STATIC_CHECK_FALSE(events::has_flags_v<basic_event<flags::dynamic>, flags::timing>);
  STATIC_CHECK(std::is_nothrow_move_constructible_v<both> && std::is_nothrow_move_assignable_v<both>);
}

TEST_CASE_METHOD(test::simulated_fixture, "Static and dynamic flags reach the driver", "[flags]")
{
  CHECK(flags_given_to_driver<flags::none>() == CU_EVENT_DISABLE_TIMING);
  CHECK(flags_given_to_driver<flags::timing>() == CU_EVENT_DEFAULT);
  CHECK(flags_given_to_driver<flags::timing | flags::blocking_sync>() == CU_EVENT_BLOCKING_SYNC);
  CHECK(flags_given_to_driver<flags::interprocess | flags::blocking_sync>()
        == (CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS | CU_EVENT_BLOCKING_SYNC));
}

TEST_CASE_METHOD(streams_fixture, "A view requires a flag, and picks an overload by it", "[flags]")
{
  const basic_event<flags::timing | flags::blocking_sync> timed{test::device};
  const basic_event<flags::interprocess> shared{test::device};
  const cuda::timed_event core{test::device};
  CHECK(overload_for(timed) == flags::timing);
  CHECK(overload_for(core) == flags::timing);
  CHECK(overload_for(shared) == flags::interprocess);

  const basic_event_ref<flags::timing> view    = timed;
  const basic_event_ref<> narrower             = view;
  const basic_event_ref<flags::dynamic> erased = timed;
  CHECK(narrower.get() == timed.get());
  CHECK(erased.flags() == (flags::timing | flags::blocking_sync));
  test::gate gate{producer.get()};
  view.record(producer);
  CHECK_FALSE(timed.is_done());
  CHECK_FALSE(narrower.is_done());
  gate.open();
  erased.sync();
  CHECK(timed.is_done());
}

TEST_CASE_METHOD(streams_fixture, "A dynamic event makes the type's checks at run time", "[flags]")
{
  using dynamic = basic_event<flags::dynamic>;
  const dynamic timed{producer, flags::timing};
  const dynamic plain{producer, flags::none};
  constexpr auto invalid = cudaErrorInvalidValue;
  CHECK(basic_event_ref<flags::timing>{timed}.get() == timed.get());
  CHECK(events::elapsed(timed, timed).count() == 0);
  CHECK_FAILS(basic_event_ref<flags::timing>{plain}, invalid, "lacks flags::timing");
  CHECK_FAILS(basic_event_ref<flags::timing | flags::blocking_sync>{timed}, invalid, "lacks flags::blocking_sync");
  CHECK_FAILS(events::elapsed(timed, plain), invalid, "lacks flags::timing");
  CHECK_FAILS(events::try_elapsed(plain, timed), invalid, "lacks flags::timing");
  CHECK_FAILS(dynamic(test::device, flags::timing | flags::interprocess), invalid, "both");
  CHECK_FAILS(dynamic(producer, flags::dynamic), invalid, "flags");
}

TEST_CASE_METHOD(streams_fixture, "Moving a dynamic event moves its flags", "[flags]")
{
  basic_event<flags::dynamic> event{test::device};
  CHECK(event.flags() == flags::none);
  event                                   = basic_event<flags::dynamic>{producer, flags::timing};
  const basic_event<flags::dynamic> moved = std::move(event);
  CHECK(moved.flags() == flags::timing);
  CHECK(events::elapsed(moved, moved).count() == 0);
}

TEST_CASE_METHOD(streams_fixture, "The core's streams wait for an event or a view with flags", "[flags]")
{
  test::gate gate{producer.get()};
  const basic_event<flags::timing> event{producer};
  const basic_event_ref<> view = event;
  GENERATE(false, true) ? consumer.wait(event) : consumer.wait(view);
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A basic_event hands over a handle that the driver knows", "[flags]")
{
  basic_event<flags::timing> event{test::device};
  CHECK(event.is_done());
  auto* const handle = event.release();
  CHECK_FALSE(static_cast<bool>(event));
  CHECK(CU_TRY(cuEventQuery, handle) == CUDA_SUCCESS);
  event      = basic_event<flags::timing>::from_native_handle(handle);
  auto& same = event;
  event      = std::move(same);
  CHECK(event.get() == handle);
  event.record(producer);
  event.sync();
}

TEST_CASE_METHOD(test::simulated_fixture, "A basic_event destroys its handle once, and a null one never", "[flags]")
{
  const test::call_log log;
  {
    basic_event<> target{test::device};
    basic_event<> source{test::device};
    const basic_event<> empty{cuda::no_init};
    target = std::move(source);
    CHECK(log.count("cuEventDestroy") == 1);
  }
  CHECK(log.count("cuEventDestroy") == 2);
}

TEST_CASE_METHOD(streams_fixture, "Misusing a basic_event names the cause", "[flags]")
{
  const auto foreign = test::make_stream(test::other_context());
  const basic_event<flags::timing> empty{cuda::no_init};
  const basic_event<flags::timing> event{producer};
  constexpr auto invalid = cudaErrorInvalidResourceHandle;
  CHECK_FAILS(empty.record(producer), invalid, "moved from");
  CHECK_FAILS(empty.sync(), invalid, "moved from");
  CHECK_FAILS(empty.is_done(), invalid, "moved from");
  CHECK_FAILS(events::wait(producer, empty), invalid, "moved from");
  CHECK_FAILS(events::sync_for(empty, 0s), invalid, "moved from");
  CHECK_FAILS(events::elapsed(event, empty), invalid, "moved from");
  CHECK_FAILS(event.record(foreign.get()), invalid, "different devices");
  CHECK_FAILS(basic_event<>{test::missing_device}, cudaErrorInvalidDevice, "device 99");
}
