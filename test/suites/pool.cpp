// event_pool and its leases.
#include <support/library.h>

#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

using events::flags;
using test::streams_fixture;

namespace
{
std::vector<events::event_lease<>> borrow(events::event_pool& pool, cuda::stream_ref stream, std::size_t count)
{
  std::vector<events::event_lease<>> leases;
  while (leases.size() < count)
  {
    leases.push_back(pool.record(stream));
  }
  return leases;
}

std::array<cuda::stream, 3> three_streams()
{
  return {cuda::stream{test::device}, cuda::stream{test::device}, cuda::stream{test::device}};
}
} // namespace

TEST_CASE_METHOD(streams_fixture, "A pool lends an event again, but never twice at once or with other flags", "[pool]")
{
  events::event_pool pool;
  auto* const first = pool.record(producer).get();
  CHECK(pool.idle() == 1);
  const auto timed   = pool.record<flags::timing>(producer);
  const auto again   = pool.record(consumer);
  const auto another = pool.record(consumer);
  CHECK(timed.get() != first);
  CHECK(again.get() == first);
  CHECK(another.get() != first);
  CHECK(pool.idle() == 0);
  CHECK(events::elapsed(timed, pool.record<flags::timing>(producer)).count() >= 0);
}

TEST_CASE_METHOD(test::simulated_fixture, "A warm pool creates nothing, and no pool queries an event", "[pool]")
{
  const auto streams = three_streams();
  events::event_pool pool;
  const test::call_log log;
  for (int round = 0; round < 100; ++round)
  {
    static_cast<void>(pool.record(streams[0]));
    pool.fork(streams[0], streams[1], streams[2]);
    pool.join(streams[0], streams[1], streams[2]);
  }
  pool.trim();
  CHECK(log.count("cuEventCreate") == 1);
  CHECK(log.count("cuEventRecord") == 400);
  CHECK(log.count("cuEventQuery") + log.count("cuEventSynchronize") + log.count("cuStreamQuery") == 0);
}

TEST_CASE_METHOD(test::simulated_fixture, "A pooled event's flags reach the driver", "[pool]")
{
  const cuda::stream stream{test::device};
  events::event_pool pool;
  static_cast<void>(pool.record(stream));
  const test::call_log log;
  pool.record<flags::blocking_sync>(stream).sync();
  CHECK(test::created_flags(log) == (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
}

TEST_CASE_METHOD(streams_fixture, "A pool keeps no more idle events than its cap, and trim spares leases", "[pool]")
{
  CHECK(events::event_pool{}.max_idle() == events::event_pool::default_max_idle);
  events::event_pool pool{4};
  const auto kept = pool.record(producer);
  borrow(pool, producer, 40);
  CHECK(pool.idle() == 4);
  pool.set_max_idle(2);
  CHECK(pool.max_idle() == 2);
  CHECK(pool.idle() == 2);
  pool.set_max_idle(50);
  borrow(pool, producer, 40);
  CHECK(pool.idle() == 40);
  pool.trim();
  CHECK(pool.idle() == 0);
  borrow(pool, producer, 3);
  CHECK(pool.idle() == 3);
  pool.set_max_idle(0);
  borrow(pool, producer, 3);
  CHECK(pool.idle() == 0);
  kept.sync();
}

TEST_CASE_METHOD(streams_fixture, "A lease goes back once, from its last owner", "[pool]")
{
  events::event_pool pool;
  auto first         = pool.record(producer);
  auto second        = pool.record(producer);
  auto* const handle = first.get();
  second             = std::move(first);
  CHECK(pool.idle() == 1);
  auto& same = second;
  second     = std::move(same);
  CHECK(second.get() == handle);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_FALSE(static_cast<bool>(first));
  CHECK_FAILS(first.sync(), cudaErrorInvalidResourceHandle, "moved from");
  CHECK_FAILS(events::wait(consumer, first), cudaErrorInvalidResourceHandle, "moved from");
  // NOLINTEND(bugprone-use-after-move)
  second = events::event_lease<>{cuda::no_init};
  CHECK(pool.idle() == 2);
}

TEST_CASE_METHOD(streams_fixture, "A pending lease outlives its pool, and ends on another thread", "[pool]")
{
  test::gate gate{producer.get()};
  std::optional lease{events::event_pool{}.record(producer)};
  CHECK_FALSE(lease->is_done());
  consumer.wait(*lease);
  test::on_new_thread([&] { lease.reset(); });
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "An event that came back pending stands for its new record alone", "[pool]")
{
  const cuda::stream idle{test::device};
  events::event_pool pool;
  test::gate gate{producer.get()};
  events::wait(consumer, pool.record(producer));
  const auto next = pool.record(idle);
  CHECK(pool.idle() == 0);
  CHECK(events::sync_for(next, 5s));
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A join waits for the slow stream, whichever it is", "[pool]")
{
  const auto sources = three_streams();
  events::event_pool pool;
  test::gate gate{sources.at(GENERATE(0, 1, 2)).get()};
  GENERATE(false, true) ? pool.join(consumer, sources[0], sources[1].get(), sources[2]) : pool.join(consumer, sources);
  const test::gate later{sources[0].get()};
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "A fork makes every stream wait for what the source holds now", "[pool]")
{
  const auto waiters = three_streams();
  events::event_pool pool;
  test::gate gate{producer.get()};
  pool.fork(producer, waiters, consumer);
  const test::gate later{producer.get()};
  for (const cuda::stream& waiter : waiters)
  {
    CHECK(test::is_held(waiter.get()));
  }
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(streams_fixture, "Forks and joins with no other stream do nothing", "[pool]")
{
  events::event_pool pool;
  pool.join(producer);
  pool.join(producer, producer, std::vector<cuda::stream_ref>{});
  pool.fork(producer);
  pool.fork(producer, producer);
  CHECK(test::finishes(producer.get()));
}

TEST_CASE_METHOD(streams_fixture, "A pool forks and joins a capture, and then serves outside it", "[pool]")
{
  events::event_pool pool;
  test::load_kernels(producer.get());
  test::capture capture{producer.get()};
  test::spin(producer.get(), 1us);
  pool.fork(producer, consumer);
  test::spin(consumer.get(), 1us);
  pool.trim();
  pool.join(producer, consumer);
  test::spin(producer.get(), 1us);
  REQUIRE(capture.end());
  CHECK(capture.count_edges() >= 2);
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_EVENT_RECORD) == 0);
  capture.replay();
  CHECK(events::sync_for(pool.record(producer), 5s));
}

TEST_CASE_METHOD(streams_fixture, "An event that was recorded in a capture never goes back to its pool", "[pool]")
{
  events::event_pool pool;
  struct derived : events::event_lease<>
  {};
  derived older{pool.record(producer)};
  auto kept = pool.record(producer);
  borrow(pool, producer, 2);
  test::capture capture{producer.get()};
  pool.fork(producer, consumer);
  pool.join(producer, consumer);
  CHECK(pool.idle() == 0);
  events::record(producer, std::as_const(older));
  events::event_lease<> moved = std::move(older);
  moved                       = pool.record(producer);
  moved                       = std::move(kept);
  CHECK(pool.idle() == 0);
  moved = events::event_lease<>{cuda::no_init};
  CHECK(pool.idle() == 1); // The one that no capture has seen.
  CHECK(capture.end());
}

TEST_CASE_METHOD(streams_fixture, "A lease from an open capture may end on any thread, and after its pool", "[pool]")
{
  std::optional<events::event_pool> pool{std::in_place};
  test::capture capture{producer.get()};
  auto leases = borrow(*pool, producer, 2);
  test::on_new_thread([&] {
    leases.pop_back();
    pool->trim();
    pool->record(consumer).sync();
    pool.reset();
    leases.clear();
  });
  CHECK(capture.end());
  events::event_pool{}.trim(); // The fixture checks that this has destroyed them.
}

TEST_CASE_METHOD(test::simulated_fixture, "Captured events whose leases end on other threads never pile up", "[pool]")
{
  const cuda::stream stream{test::device};
  events::event_pool pool;
  events::event_lease<> lease{cuda::no_init};
  const auto capture_one = [&] {
    test::capture capture{stream.get()};
    lease = pool.record(stream);
    CHECK(capture.end());
  };
  const auto drop           = [&] { lease = events::event_lease<>{cuda::no_init}; };
  const std::size_t before  = test::simulation().live().events;
  const bool recorder_stays = GENERATE(false, true);
  for (int round = 0; round < 5; ++round)
  {
    recorder_stays ? capture_one() : test::on_new_thread(capture_one);
    recorder_stays ? test::on_new_thread(drop) : drop();
  }
  CHECK(test::simulation().live().events > before);
  // A thread that has been joined may take a moment to vanish.
  CHECK(test::eventually([&] {
    capture_one();
    drop();
    return test::simulation().live().events == before;
  }));
}

// If they do, the simulated driver aborts at once, and the real one soon crashes.
TEST_CASE_METHOD(streams_fixture, "Threads that share a pool never meet the events of an open capture", "[pool]")
{
  const auto others = three_streams();
  const int rounds  = test::on_simulated_driver() ? 50 : 1000;
  events::event_pool pool;
  std::atomic<int> valid{0};
  const auto capture_once = [&] {
    test::capture capture{producer.get()};
    for (int branch = 0; branch < 4; ++branch)
    {
      pool.fork(producer, consumer);
      borrow(pool, consumer, 8);
      pool.join(producer, consumer);
    }
    return capture.end();
  };
  std::atomic<bool> over{false};
  test::on_threads(4, [&](int index) {
    const std::shared_ptr<void> ending{nullptr, [&](void*) { over = true; }}; // Also if this thread throws.
    while (!over && valid < rounds)
    {
      if (index == 3)
      {
        capture_once() ? ++valid : throw std::runtime_error{"the capture was invalidated"};
        continue;
      }
      borrow(pool, others.at(index), 4);
      if (index == 0)
      {
        pool.trim();
      }
    }
  });
  CHECK(valid == rounds);
}

TEST_CASE_METHOD(streams_fixture, "One pool serves two contexts or devices, and never mixes their events", "[pool]")
{
  const auto foreign =
    test::make_stream(GENERATE(false, true) ? test::other_context() : test::primary_context(test::device_count() - 1));
  const bool distinct = test::context_of(foreign.get()) != test::primary_context();
  events::event_pool pool;
  for (int round = 0; round < 3; ++round)
  {
    CHECK_NOTHROW(pool.record(producer).sync());
    CHECK_NOTHROW(pool.record(foreign.get()).sync());
  }
  CHECK(pool.idle() == (distinct ? 2 : 1));
  test::gate gate{foreign.get()};
  pool.join(consumer, producer, foreign.get());
  CHECK(test::waits_for(gate, consumer));
}

TEST_CASE_METHOD(test::fixture, "A pool forgets the events of a context that was reset or destroyed", "[pool]")
{
  const int child = test::child_number(2);
  if (child < 0)
  {
    return;
  }
  const bool by_reset = child == 0;
  events::event_pool pool{2};
  for (int life = 0; life < 3; ++life)
  {
    CUcontext context = by_reset ? test::primary_context() : test::make_context();
    auto stream       = test::make_stream(context);
    auto survivors    = borrow(pool, stream.get(), 3);
    borrow(pool, stream.get(), 1).front().sync();
    stream.reset();
    by_reset ? test::reset_device() : CU_CALL(cuCtxDestroy, context);
    survivors.clear();
    CHECK(pool.idle() == 0);
    if (life == 1)
    {
      pool.trim();
    }
  }
}

TEST_CASE_METHOD(test::fixture, "Threads share a pool, end each other's leases, and outlast it", "[pool]")
{
  constexpr int threads = 4;
  std::optional<events::event_pool> pool{std::in_place, 8};
  std::vector<std::vector<events::event_lease<>>> kept(threads);
  std::mutex lock;
  events::event_lease<> passed{cuda::no_init};
  test::on_threads(threads, [&](int index) {
    const cuda::stream stream{test::device};
    for (int round = 0; round < 200; ++round)
    {
      auto lease = pool->record(stream);
      pool->join(stream, stream);
      if (round % 50 == index)
      {
        pool->trim();
        pool->set_max_idle(pool->idle() + 4);
        const std::lock_guard<std::mutex> guard{lock};
        std::swap(lease, passed);
      }
    }
    kept[index] = borrow(*pool, stream, 20);
  });
  CHECK(pool->idle() <= pool->max_idle());
  test::on_threads(threads + 1, [&](int index) { index == threads ? pool.reset() : kept[index].clear(); });
  CHECK(events::sync_for(passed, 5s));
}
