// What holds for every kind of event that a stream records.
#include <support/event_kinds.h>

using test::streams_fixture;

TEST_CASE_METHOD(streams_fixture, "Every kind is pending until its stream reaches it", "[kinds]")
{
  FOR_EACH_EVENT_KIND();
  test::gate gate{producer.get()};
  const auto event = kind.recorded_on(producer);
  const test::gate later{producer.get()};
  CHECK_FALSE(event->is_done());
  CHECK_FALSE(event->sync_for(1ms));
  gate.open_soon(3ms);
  SECTION("sync")
  {
    event->sync();
  }
  SECTION("sync_for")
  {
    CHECK(event->sync_for(1h));
  }
  SECTION("sync_any")
  {
    event->sync_any();
  }
  CHECK(gate.is_open());
  CHECK(event->is_done());
}

TEST_CASE_METHOD(streams_fixture, "A wait for any kind outlasts a new record and the event itself", "[kinds]")
{
  FOR_EACH_EVENT_KIND();
  const cuda::stream idle{test::device};
  test::gate gate{producer.get()};
  auto event = kind.recorded_on(producer);
  event->make_wait(consumer);
  event->record(idle);
  event->sync();
  event = kind.recorded_on(idle);
  event->sync();
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A stream waits for any kind of another context", "[kinds]")
{
  FOR_EACH_EVENT_KIND();
  const auto foreign = test::make_stream(test::other_context());
  kind.recorded_on(foreign.get())->sync();
  test::gate gate{foreign.get()};
  const auto event = kind.recorded_on(foreign.get());
  event->make_wait(consumer);
  CHECK(test::waits_for(gate, consumer));
  CHECK(event->is_done());
}

TEST_CASE_METHOD(test::fixture, "Every kind works on the default streams of a thread with no context", "[kinds]")
{
  FOR_EACH_EVENT_KIND();
  const cuda::stream_ref stream = GENERATE(cudaStream_t{}, cudaStreamLegacy, cudaStreamPerThread);
  test::on_new_thread([&] {
    const auto event = kind.recorded_on(stream);
    event->record(stream);
    event->make_wait(stream);
    event->sync();
    CHECK(event->is_done());
    CHECK(test::current_context() == nullptr);
  });
}

TEST_CASE_METHOD(streams_fixture, "No kind harms a global capture of another stream", "[kinds]")
{
  FOR_EACH_EVENT_KIND();
  const cuda::stream capturing{test::device};
  test::gate gate{producer.get()};
  test::capture capture{capturing.get()};
  const auto use = [&] {
    const auto event = kind.recorded_on(producer);
    event->make_wait(consumer);
    CHECK_FALSE(event->is_done());
    CHECK_FALSE(event->sync_for(1ms));
    gate.open_soon(2ms);
    event->sync();
    event->sync_any();
    CHECK(test::capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL);
  };
  SECTION("on the capturing thread")
  {
    use();
  }
  SECTION("on another thread")
  {
    test::on_new_thread(use);
  }
  CHECK(capture.end());
}

TEST_CASE_METHOD(streams_fixture, "Every kind refuses an empty stream", "[kinds]")
{
  FOR_EACH_EVENT_KIND();
  const cuda::stream empty{cuda::no_init};
  const auto event = kind.recorded_on(producer);
  CHECK_FAILS(kind.recorded_on(empty), cudaErrorInvalidResourceHandle, "stream is empty");
  CHECK_FAILS(event->record(empty), cudaErrorInvalidResourceHandle, "stream is empty");
  CHECK_FAILS(event->make_wait(empty), cudaErrorInvalidResourceHandle, "stream is empty");
}

TEST_CASE_METHOD(test::fixture, "A kernel fault reaches every host wait for every kind", "[kinds][no-sanitizer-fault]")
{
  // A fault ruins the process, so each wait that is to be under way when it strikes has a child of its own.
  constexpr int waits = 3;
  const int child     = test::child_number(2 * waits);
  if (child < 0)
  {
    return;
  }
  const auto stream = test::make_stream();
  test::load_kernels(stream.get());
  std::vector<std::unique_ptr<test::any_event>> all;
  all.reserve(test::event_kinds.size());
  for (const auto& kind : test::event_kinds)
  {
    all.push_back(kind.recorded_on(stream.get()));
  }
  test::gate gate{stream.get()};
  test::trap(stream.get());
  for (const auto& event : all)
  {
    event->record(stream.get());
  }
  gate.open_soon();
  const auto wait = [](const test::any_event& event, int how) {
    how == 0 ? event.sync() : how == 1 ? event.sync_any() : static_cast<void>(event.sync_for(20s));
  };
  CHECK_FAILS(wait(child < waits ? *all.front() : *all.back(), child % waits), test::any_status, "GPU work failed");
  for (const auto& event : all)
  {
    for (int how = 0; how < waits; ++how)
    {
      CHECK_FAILS(wait(*event, how), test::any_status, "GPU work failed");
    }
    CHECK_FAILS(event->sync_for(0s), test::any_status, "GPU work failed");
  }
}

TEST_CASE_METHOD(test::fixture, "Every kind works again after a reset", "[kinds]")
{
  if (test::ran_in_child())
  {
    return;
  }
  for (int life = 0; life < 2; ++life)
  {
    for (const auto& kind : test::event_kinds)
    {
      CAPTURE(life, kind.name);
      const auto event = kind.recorded_on(cudaStreamPerThread);
      event->sync();
      CHECK(event->is_done());
    }
    test::reset_device();
  }
}
