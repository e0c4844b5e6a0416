// export_handle and import_handle.
#include <support/library.h>

#include <cuda_events/ipc.h>
#include <cuda_events/sync.h>

#include <cstring>

using events::flags;
using test::streams_fixture;

TEST_CASE_METHOD(streams_fixture, "Two processes wait for each other's records of one event", "[ipc]")
{
  const events::basic_event<flags::interprocess> event{test::device};
  events::ipc_handle handle{};
  STATIC_CHECK(std::is_trivially_copyable_v<events::ipc_handle>);
  test::on_new_thread([&] {
    handle = events::export_handle(event);
    CHECK(test::current_context() == nullptr);
  });
  test::process importer{{test::beside_this_program("helper_ipc_importer")}};
  const auto ask = [&](char command) {
    char answer = '?';
    return importer.send(&command, 1) && importer.receive(&answer, 1) ? answer : '?';
  };
  CHECK(importer.send(&handle, sizeof handle));
  CHECK(ask('g') == 'y'); // It has started, which would take too long behind a gate.
  for (int round = 0; round < 2; ++round)
  {
    test::gate gate{producer.get()};
    event.record(producer);
    CHECK(ask('w') == 'n');
    gate.open();
    CHECK(ask('s') == 'y');

    CHECK(ask('r') == 'y');
    events::wait(consumer, event);
    CHECK(test::is_held(consumer.get()));
    CHECK_FALSE(event.is_done());
    CHECK(ask('g') == 'y');
    CHECK(test::finishes(consumer.get()));
    CHECK(events::sync_for(event, 5s));
  }
  const test::outcome ended = importer.wait();
  INFO(ended.output);
  CHECK(ended.status == 0);
}

TEST_CASE_METHOD(test::fixture, "An import that cannot work names the cause", "[ipc]")
{
  const events::basic_event<flags::interprocess> event{test::device};
  const events::ipc_handle handle = events::export_handle(event);
  CHECK_FAILS(events::import_handle(handle, test::device), test::any_status, "same process");
  CHECK_FAILS(events::import_handle(handle, test::missing_device), cudaErrorInvalidDevice, "device 99");
  CHECK_FAILS(events::import_handle({}, test::device), cudaErrorInvalidValue, "not an exported event handle");
}

TEST_CASE_METHOD(test::simulated_fixture, "Importing bytes that are no handle names the cause", "[ipc]")
{
  events::ipc_handle garbage{};
  std::memset(&garbage, 'x', sizeof garbage);
  CHECK_FAILS(events::import_handle(garbage, test::device), test::any_status, "not an exported event handle");
}

TEST_CASE_METHOD(test::fixture, "Export checks a dynamic event's flags, and refuses an empty event", "[ipc]")
{
  const events::basic_event<flags::dynamic> shared{test::device, flags::interprocess};
  const events::basic_event<flags::dynamic> local{test::device, flags::blocking_sync};
  const events::basic_event<flags::interprocess> empty{cuda::no_init};
  const events::basic_event_ref<flags::interprocess> view{shared};
  CHECK_NOTHROW(events::export_handle(shared));
  CHECK_NOTHROW(events::export_handle(view));
  CHECK_FAILS(events::export_handle(local), cudaErrorInvalidValue, "lacks flags::interprocess");
  CHECK_FAILS(events::export_handle(empty), cudaErrorInvalidResourceHandle, "moved from");
}

TEST_CASE_METHOD(streams_fixture, "Making and exporting an interprocess event leaves a capture valid", "[ipc]")
{
  test::capture capture{producer.get()};
  const events::basic_event<flags::interprocess> event{test::device};
  CHECK_NOTHROW(events::export_handle(event));
  CHECK(capture.end());
}
