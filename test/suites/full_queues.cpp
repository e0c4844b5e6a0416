// While one thread waits in the driver for room in a launch queue, the thread that is to let that stream go on must get
// past every lock of ours.
#include <support/tracing.h>

#include <cuda_events/host_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>

namespace
{
struct queue_fixture : test::streams_fixture
{
  events::event_pool pool;
  const cuda::timed_event filler{test::device};

  //! Has `blocked` wait on a thread of its own behind a full queue, and checks that `free` does not.
  void check_not_held_up(const std::function<void()>& blocked, const std::function<void()>& free) const
  {
    std::future<void> behind;
    test::full_queue full{producer.get(), [this] { filler.record(producer); }};
    behind = std::async(std::launch::async, blocked);
    CHECK(behind.wait_for(50ms) == std::future_status::timeout);
    free(); // If it blocks, the gate opens by itself, which fails the test.
    full.release();
    behind.get();
  }
};

void make_a_traced_call()
{
  events::host_event done;
  done.signal();
  done.sync();
}
} // namespace

TEST_CASE_METHOD(queue_fixture,
                 "A recorder's timed record waits for room outside the tracer's lock",
                 "[trace][no-sanitizer-pace]")
{
  events::recorder trace{{100'000, true}};
  const bool clears = GENERATE(false, true);
  {
    const test::full_queue full{producer.get(), [&] { static_cast<void>(pool.record(producer)); }};
    CHECK(full.launched() < test::full_queue::most_launches);
    make_a_traced_call();
    CHECK(trace.entries().size() == static_cast<std::size_t>(full.launched()) + 2);
    if (clears)
    {
      trace.clear();
    }
  }
  trace.sync();
  const auto records = test::entries_of<events::record_entry>(trace);
  CHECK(records.empty() == clears);
  CHECK(std::all_of(records.begin(), records.end(), [](const auto& each) { return each.reached.base != 0; }));
}

TEST_CASE_METHOD(queue_fixture,
                 "A recorder times a record on a free stream while another waits for room",
                 "[trace][no-sanitizer-pace]")
{
  events::recorder trace{{100'000, true}};
  const cuda::event marker{test::device};
  {
    const test::full_queue full{producer.get(), [&] { static_cast<void>(pool.record(producer)); }};
    for (int each = 0; each < 8; ++each)
    {
      events::record(consumer, marker);
    }
  }
  trace.sync();
  const auto records = test::entries_of<events::record_entry>(trace);
  CHECK(std::count_if(records.begin(),
                      records.end(),
                      [&](const auto& each) { return each.stream == consumer.get() && each.reached.base != 0; })
        == 8);
}

TEST_CASE_METHOD(queue_fixture,
                 "A recorder may end while a thread waits in its timed record",
                 "[trace][no-sanitizer-pace]")
{
  const events::recorder other;
  auto trace = std::make_unique<events::recorder>(events::recorder_options{100'000, true});
  const test::full_queue full{producer.get(), [&] { static_cast<void>(pool.record(producer)); }};
  trace.reset();
  CHECK(other.size() == static_cast<std::size_t>(full.launched()) + 1);
}

TEST_CASE_METHOD(queue_fixture,
                 "The last listener's end destroys the tracer's events outside its lock",
                 "[trace][no-sanitizer-pace]")
{
  auto listener = std::make_unique<events::scoped_listener>([](const events::trace_entry&) {});
  {
    const events::recorder trace{{10, true}};
    static_cast<void>(pool.record(consumer));
    trace.sync();
  }
  check_not_held_up([&] { listener.reset(); },
                    [] {
                      const events::recorder trace;
                      make_a_traced_call();
                      CHECK(trace.size() == 1);
                    });
}

TEST_CASE_METHOD(queue_fixture, "A pool destroys idle events outside its lock", "[pool][no-sanitizer-pace]")
{
  static_cast<void>(pool.record(consumer));
  const bool trims = GENERATE(false, true);
  check_not_held_up([&] { trims ? pool.trim() : pool.set_max_idle(0); },
                    [&] { CHECK(pool.max_idle() == (trims ? 256 : 0)); });
}

TEST_CASE_METHOD(queue_fixture, "A stopwatch reports while a region waits for room", "[stopwatch][no-sanitizer-pace]")
{
  events::stopwatch watch;
  const test::full_queue full{producer.get(), [&] { const auto region = watch.time("held", producer); }};
  CHECK(full.launched() < test::full_queue::most_launches);
  CHECK(watch.report().pending == static_cast<std::size_t>(full.launched()) + 1);
}

TEST_CASE_METHOD(queue_fixture,
                 "With max_pending_per_stream, a held stream never blocks the host",
                 "[stopwatch][no-sanitizer-pace]")
{
  events::stopwatch_options options;
  options.max_pending_per_stream = 256;
  events::stopwatch watch{options};
  {
    const test::gate gate{producer.get()};
    for (int each = 0; each < 1000; ++each)
    {
      const auto region = watch.time("held", producer);
    }
    CHECK(watch.time("free", consumer));
  }
  producer.sync();
  CHECK(watch.time("held", producer));
  watch.sync();
  const events::stopwatch_report report = watch.report();
  CHECK((report.find("held")->count() == 257 && report.over_max_pending_per_stream == 744));
  std::ostringstream out;
  out << report;
  CHECK_THAT(out.str(), Catch::Matchers::EndsWith("\n744 not timed, over max_pending_per_stream\n"));
  options.max_pending_per_stream = 0;
  CHECK_FAILS(events::stopwatch{options}, cudaErrorInvalidValue, "max_pending_per_stream");
}

TEST_CASE_METHOD(queue_fixture,
                 "Regions that gave up their places still count against their stream's limits",
                 "[stopwatch][no-sanitizer-pace]")
{
  events::stopwatch_options options;
  options.max_pending = 256;
  if (GENERATE(false, true))
  {
    options.max_pending_per_stream = 256;
  }
  events::stopwatch watch{options};
  constexpr std::size_t rounds = 1000;
  {
    const test::gate gate{producer.get()};
    for (std::size_t each = 0; each < options.max_pending; ++each)
    {
      const auto region = watch.time("held", producer);
    }
    for (std::size_t round = 0; round < rounds; ++round)
    {
      watch.time("free", consumer).stop();
      consumer.sync();
      watch.time("held", producer).stop();
    }
  }
  watch.sync();
  CHECK(producer.is_done());
  CHECK(watch.time("held", producer));
  watch.sync();
  const events::stopwatch_report report = watch.report();
  CHECK((report.find("free")->count() == rounds && report.find("held")->count() == 256));
  CHECK(report.over_max_pending + report.over_max_pending_per_stream == rounds + 1);
}
