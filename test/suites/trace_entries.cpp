// Which entries records and waits give, and how listeners and the recorder receive them.
#include <support/event_kinds.h>
#include <support/tracing.h>

#include <cuda_events/host_event.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include <map>
#include <set>

namespace
{
using events::record_entry;
using events::trace_entry;
using events::wait_entry;
using test::entries_of;
using test::streams_fixture;

//! One entry, with no driver call.
void trace_one()
{
  events::host_event done;
  done.signal();
  done.sync();
}

wait_entry waited(std::uint64_t record, int thread, int from, int until, bool completed = true)
{
  wait_entry wait{-1, nullptr, 0, record, completed};
  wait.thread = thread;
  wait.time   = events::host_time{std::chrono::nanoseconds{from}};
  wait.end    = events::host_time{std::chrono::nanoseconds{until}};
  return wait;
}

template <class Printable>
std::string plain_text(const Printable& value)
{
  std::ostringstream out = test::awkward_stream();
  out << value;
  return out.str();
}
} // namespace

TEST_CASE_METHOD(streams_fixture, "A record and a host wait are exactly two entries, for every kind", "[trace]")
{
  FOR_EACH_EVENT_KIND();
  const auto event = kind.recorded_on(producer);
  const events::recorder trace;
  const events::host_time before = events::host_time::clock::now();
  event->record(producer);
  static_cast<void>(event->is_done());
  event->sync();

  const std::vector<trace_entry> entries = trace.entries();
  REQUIRE(entries.size() == 2);
  const auto& record = std::get<record_entry>(entries[0]);
  const auto& wait   = std::get<wait_entry>(entries[1]);
  CHECK(record.event_id != 0);
  CHECK(record.stream_id != 0);
  CHECK(record == record_entry{0, producer.get(), 0, record.event_id});
  CHECK(wait == wait_entry{-1, nullptr, 0, record.event_id});
  CHECK(wait.on_host());
  CHECK(wait.thread == gettid());
  CHECK((before <= record.time && record.time <= wait.time && wait.time <= wait.end));
}

TEST_CASE_METHOD(streams_fixture, "Each wait is bound to the record before it, in argument order", "[trace]")
{
  const events::recorder trace;
  const events::basic_event<> first{test::device};
  const events::basic_event<> second{test::device};
  first.record(producer, std::string(100, 'a'));
  events::wait(consumer, first);
  first.record(producer);
  second.record(producer);
  events::wait(consumer, second, first);

  const auto records = entries_of<record_entry>(trace);
  const auto waits   = entries_of<wait_entry>(trace);
  REQUIRE((records.size() == 3 && waits.size() == 3));
  CHECK(records[0].label == std::string(100, 'a'));
  CHECK(std::set<std::uint64_t>{records[0].event_id, records[1].event_id, records[2].event_id}.size() == 3);
  CHECK(waits[0].stream_id != records[0].stream_id);
  CHECK(waits[0] == wait_entry{0, consumer.get(), 0, records[0].event_id});
  CHECK(waits[1].event_id == records[2].event_id);
  CHECK(waits[2].event_id == records[1].event_id);
}

TEST_CASE_METHOD(test::fixture, "New objects with reused handles get new identities", "[trace]")
{
  const events::recorder trace;
  events::event_pool pool;
  for (int round = 0; round < 2; ++round)
  {
    const cuda::stream stream{test::device};
    const events::basic_event<> event{test::device};
    event.sync();
    event.record(stream);
    pool.record(stream).sync();
  }
  const auto records = entries_of<record_entry>(trace);
  const auto waits   = entries_of<wait_entry>(trace);
  REQUIRE((records.size() == 4 && waits.size() == 4));
  CHECK(records[0].stream_id == records[1].stream_id);
  CHECK(records[0].stream_id != records[2].stream_id);
  CHECK(waits[2].event_id == 0);
  CHECK(waits[1].event_id == records[1].event_id);
  CHECK(waits[3].event_id == records[3].event_id);
}

TEST_CASE_METHOD(streams_fixture, "A record made while nobody listened binds no wait to an older one", "[trace]")
{
  const events::basic_event<> event{test::device};
  {
    const events::recorder earlier;
    event.record(producer);
  }
  event.record(producer);
  const events::recorder trace;
  event.sync();
  CHECK(trace.entries() == std::vector<trace_entry>{wait_entry{}});
}

TEST_CASE_METHOD(test::fixture, "Default streams are told apart by kind and thread, with no context set", "[trace]")
{
  const events::recorder trace;
  const auto use = [] {
    for (cudaStream_t stream : {cudaStream_t{}, cudaStreamPerThread})
    {
      events::basic_event<>{cuda::stream_ref{stream}}.sync();
    }
    CHECK(test::current_context() == nullptr);
  };
  use();
  test::on_new_thread(use);
  const auto records = entries_of<record_entry>(trace);
  REQUIRE(records.size() == 4);
  CHECK(records[0] == record_entry{0, cudaStreamLegacy, 0, records[0].event_id});
  CHECK(records[0].stream_id == records[2].stream_id);
  CHECK(std::set<std::uint64_t>{records[0].stream_id, records[1].stream_id, records[3].stream_id}.size() == 3);
  CHECK(records[0].thread != records[2].thread);
}

TEST_CASE_METHOD(test::context_fixture, "An entry names its stream's device, whichever is current", "[trace]")
{
  test::needs_two_devices();
  const cuda::stream stream{cuda::device_ref{1}};
  const events::recorder trace;
  const events::basic_event<> event{stream};
  CHECK(entries_of<record_entry>(trace).at(0).device == 1);
}

TEST_CASE_METHOD(streams_fixture, "Tracing neither changes nor invalidates a capture", "[trace]")
{
  const cuda::stream beside{test::device};
  const events::recorder trace{{1000, true}};
  events::event_pool pool;
  test::capture capture{producer.get()};
  pool.fork(producer, consumer);
  pool.join(producer, consumer);
  const auto use_beside = [&] {
    for (int each = 0; each < 100; ++each)
    {
      static_cast<void>(pool.record(beside));
    }
    trace.sync();
  };
  use_beside();
  test::on_new_thread(use_beside);
  REQUIRE(capture.end());
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_EVENT_RECORD) == 0);
  static_cast<void>(pool.record(producer));

  const auto records = entries_of<record_entry>(trace);
  CHECK((records.at(0).captured && records.at(0).reached.base == 0));
  CHECK((!records.at(2).captured && records.at(2).reached.base != 0));
  CHECK(entries_of<wait_entry>(trace).at(0).captured);
  CHECK(records.at(0).stream_id != records.at(1).stream_id);
  CHECK(records.at(0).stream_id == records.back().stream_id);
}

TEST_CASE_METHOD(streams_fixture, "An entry costs a stream two driver calls, and the host none", "[trace]")
{
  const events::basic_event<> event{test::device};
  const events::recorder trace;
  event.record(producer);
  const test::call_log log;
  event.record(producer);
  trace_one();
  CHECK(log.names() == std::vector<std::string>{"cuEventRecord", "cuStreamIsCapturing", "cuStreamGetId"});
}

TEST_CASE_METHOD(streams_fixture, "GPU times follow the GPU, and entries() does not wait for them", "[trace]")
{
  test::load_kernels(producer.get());
  const events::recorder trace{{1000, true}};
  const events::basic_event<> event{producer};
  test::spin(producer.get(), 2ms);
  test::gate gate{producer.get()};
  event.record(producer);
  CHECK(entries_of<record_entry>(trace).at(1).reached.base == 0);
  gate.open_soon();
  trace.sync();
  const auto records = entries_of<record_entry>(trace);
  REQUIRE((records[0].reached.base != 0 && records[0].reached.base == records[1].reached.base));
  CHECK((records[1].reached.offset - records[0].reached.offset).count() > 1'000'000);
}

TEST_CASE_METHOD(streams_fixture, "check reports a wait on an event never recorded, and only when certain", "[trace]")
{
  const events::basic_event<> earlier{producer};
  const events::recorder trace;
  const events::basic_event<> by_the_core{test::device};
  CU_CALL(cuEventRecord, by_the_core.get(), producer.get());
  const auto raw = test::make_event();
  events::wait(consumer, earlier, by_the_core, raw.get());
  trace_one();
  CHECK(events::check(trace).ok());

  const events::basic_event<> forgotten{test::device};
  events::wait(consumer, forgotten);
  forgotten.sync();
  const events::findings found = events::check(trace);
  CHECK_FALSE(found.ok());
  REQUIRE(found.never_recorded.size() == 2);
  CHECK(found.never_recorded[0].stream == consumer.get());
  CHECK_THAT(plain_text(found), Catch::Matchers::ContainsSubstring("of device 0 waits for an event never recorded"));
}

TEST_CASE("check ranks host waits by subject, and counts no time twice", "[trace]")
{
  const events::findings found = events::check(std::vector<trace_entry>{record_entry{0, cudaStreamLegacy, 7, 1},
                                                                        record_entry{0, cudaStreamLegacy, 7, 2, "slow"},
                                                                        waited(1, 1, 0, 10),
                                                                        waited(2, 1, 20, 120),
                                                                        waited(1, 1, 21, 121),
                                                                        waited(2, 2, 20, 70)});
  REQUIRE(found.host_waits.size() == 2);
  CHECK(found.host_waits[1].subject == "legacy stream 7");
  CHECK(found.host_waits[1].total.count() == 11);
  CHECK_THAT(plain_text(found),
             Catch::Matchers::ContainsSubstring("first:\n    150 ns for \"slow\" (2 waits, at most 100 ns)\n"));
}

TEST_CASE("check charges the winner of several waits, and whatever blocked a thread and nothing else", "[trace]")
{
  wait_entry callback   = waited(1, 2, 0, 500);
  callback.asynchronous = true;
  wait_entry for_queue  = waited(2, 1, 200, 230);
  for_queue.stream_id   = 8;
  const events::findings found =
    events::check(std::vector<trace_entry>{record_entry{0, cudaStreamLegacy, 7, 1, "loser"},
                                           record_entry{0, cudaStreamLegacy, 7, 2, "winner"},
                                           waited(1, 1, 0, 100, false),
                                           callback,
                                           waited(2, 1, 1, 101),
                                           for_queue});
  REQUIRE(found.host_waits.size() == 2);
  CHECK((found.host_waits[0].subject == "winner" && found.host_waits[0].total.count() == 130));
  CHECK((found.host_waits[1].count == 1 && found.host_waits[1].total.count() == 0));
  CHECK(plain_text(callback) == "callback waits for record 1, 500 ns");
}

TEST_CASE_METHOD(streams_fixture, "A traced elapsed waits for its events in turn, and not at all on misuse", "[trace]")
{
  using timed = events::basic_event<events::flags::timing>;
  const events::recorder trace;
  const timed start{producer};
  test::gate gate{producer.get()};
  const timed end{producer};
  CHECK_THROWS_AS(events::elapsed(timed{test::device}, end), cuda::cuda_error);
  gate.open_soon();
  CHECK(events::elapsed(start, end).count() >= 0);
  const auto waits = entries_of<wait_entry>(trace);
  REQUIRE(waits.size() == 2);
  CHECK(waits[0].event_id < waits[1].event_id);
  CHECK(waits[0].end <= waits[1].time);
}

TEST_CASE_METHOD(streams_fixture, "An event's record ends with it, so the next owner of its handle has none", "[trace]")
{
  const events::recorder trace;
  events::basic_event<> event{producer};
  cudaEvent_t handle = event.get();
  CHECK(events::detail::active_sink()->latest_record(handle) != 0);
  event = events::basic_event<>{cuda::no_init};
  CHECK(events::detail::active_sink()->latest_record(handle) == 0);
  events::basic_event<>{test::device}.record(producer, "dead");
  events::sync(cuda::event{consumer});
  CHECK(entries_of<wait_entry>(trace).at(0).event_id == 0);
}

TEST_CASE("Entries print on one line, and compare without their times", "[trace]")
{
  record_entry record{1, cudaStreamLegacy, 12, 34, "a\nb"};
  CHECK(plain_text(record) == R"(record 34 "a\u000ab" on legacy stream 12 of device 1)");
  CHECK(plain_text(trace_entry{wait_entry{-1, nullptr, 0, 34, false}})
        == "host waits for record 34, gave up after 0 ns");
  const record_entry copy = record;
  record.time += 1s;
  ++record.stream_id;
  CHECK(record == copy);
  ++record.event_id;
  CHECK(record != copy);
  CHECK(wait_entry{-1, nullptr, 5} != wait_entry{}); // An adapter's queue is not the host.
}

TEST_CASE("Kokkos's instances print by name, and CUDA's devices by number", "[trace]")
{
  const auto place = [](int device, cudaStream_t stream) { return plain_text(record_entry{device, stream, 4, 9}); };
  CHECK(place(33554434, cudaStreamLegacy) == "record 9 on legacy stream 4 of Kokkos Cuda instance 2");
  CHECK(place(0x0206'0005, cudaStreamLegacy) == "record 9 on legacy stream 4 of Kokkos Cuda instance 5 on device 3");
  CHECK(place(1, nullptr) == "record 9 on queue 4 of Kokkos Serial instance 1");
  CHECK(place(0x2000'0001, nullptr) == "record 9 on queue 4 of Kokkos back end 32 instance 1");
  CHECK(place(-1, nullptr) == "record 9 on queue 4 of device -1");
  CHECK(plain_text(events::graph_create_entry{nullptr, 0x0100'0001, 7})
        == "create graph 7 on Kokkos OpenMP instance 1");
}

TEST_CASE("Each type of node that CUDA 13.5 has prints by name, and a newer one by number", "[trace]")
{
  const auto [type, name] = GENERATE(table<int, std::string>({{13, "conditional"},
                                                              {14, "memcpy batch"},
                                                              {15, "type 15"},
                                                              {16, "reserved"},
                                                              {17, "external engine"},
                                                              {18, "fabric copy batch"},
                                                              {19, "type 19"},
                                                              {-1, "type -1"}}));
  events::graph_add_node_entry added;
  added.type = type;
  CHECK_THAT(plain_text(added), Catch::Matchers::StartsWith("add " + name + " node "));
}

TEST_CASE_METHOD(streams_fixture, "Several listeners receive the types that they take, while they live", "[trace]")
{
  std::string heard;
  const events::scoped_listener waits{[&](const wait_entry&) { heard += 'w'; }};
  {
    const events::scoped_listener all{[&](const trace_entry&) { heard += '*'; }};
    events::basic_event<>{producer}.sync();
  }
  events::basic_event<>{producer}.sync();
  CHECK(heard == "*w*w");
}

TEST_CASE("A listener that throws stops nothing, and keeps its first exception", "[trace]")
{
  int calls = 0;
  const events::scoped_listener thrower{[&](const trace_entry&) { throw std::runtime_error{std::to_string(++calls)}; }};
  const events::recorder trace;
  CHECK_NOTHROW(thrower.rethrow_if_failed());
  trace_one();
  trace_one();
  CHECK(trace.size() == 2);
  CHECK(thrower.failures() == 2);
  CHECK_THROWS_WITH(thrower.rethrow_if_failed(), "1");
}

TEST_CASE_METHOD(streams_fixture, "A listener's own calls work, and give no entries", "[trace]")
{
  const events::basic_event<> event{test::device};
  const events::recorder trace;
  std::size_t seen = 0;
  const events::scoped_listener listener{[&](const record_entry&) {
    event.record(consumer);
    event.sync();
    seen = trace.entries().size();
  }};
  event.record(producer);
  event.sync();
  listener.rethrow_if_failed();
  CHECK(seen == 1);
  REQUIRE(trace.size() == 2);
  CHECK(entries_of<wait_entry>(trace).at(0).event_id == 0); // It waited for the listener's record.
}

TEST_CASE("A listener may make and destroy listeners, itself too", "[trace]")
{
  std::optional<events::scoped_listener> first;
  std::optional<events::recorder> second;
  std::optional<events::recorder> third;
  std::string heard;
  first.emplace([&, own = std::string(100, 'x')](const trace_entry&) {
    first.reset();
    second.reset();
    third.emplace();
    heard += own;
  });
  second.emplace();
  trace_one();
  trace_one();
  CHECK(heard.size() == 100);
  CHECK(third->size() == 1);
}

TEST_CASE("A listener's destructor waits for the thread that is inside it", "[trace]")
{
  std::promise<void> entered;
  std::promise<void> released;
  std::optional<events::scoped_listener> listener;
  listener.emplace([&](const trace_entry&) {
    entered.set_value();
    released.get_future().wait();
  });
  const auto caller = std::async(std::launch::async, trace_one);
  entered.get_future().wait();
  const auto ender = std::async(std::launch::async, [&] { listener.reset(); });
  CHECK(ender.wait_for(20ms) == std::future_status::timeout);
  released.set_value();
  caller.wait();
}

TEST_CASE_METHOD(test::fixture, "Listeners come and go while other threads record", "[trace]")
{
  constexpr int rounds = 200;
  const bool watched   = GENERATE(true, false);
  std::optional<events::recorder> trace;
  if (watched)
  {
    trace.emplace();
  }
  std::atomic<int> failures{0};
  test::on_threads(4, [&](int index) {
    const cuda::stream stream{test::device};
    for (int round = 0; round < rounds; ++round)
    {
      std::optional<events::recorder> brief;
      if (index < 2)
      {
        brief.emplace(events::recorder_options{100, true});
      }
      events::basic_event<>{stream}.sync();
      failures += static_cast<int>(brief && brief->size() < 2);
    }
  });
  CHECK(failures == 0);
  if (watched)
  {
    std::map<int, std::uint64_t> latest;
    int bound = 0;
    for (const trace_entry& entry : trace->entries())
    {
      if (const auto* wait = std::get_if<wait_entry>(&entry))
      {
        bound += static_cast<int>(wait->event_id == latest.at(wait->thread));
        continue;
      }
      latest[std::get<record_entry>(entry).thread] = std::get<record_entry>(entry).event_id;
    }
    CHECK(bound == 4 * rounds);
  }
}

TEST_CASE("A recorder keeps the first entries up to its cap, and counts the rest", "[trace]")
{
  events::recorder trace{{2}};
  for (int each = 0; each < 5; ++each)
  {
    trace_one();
  }
  CHECK((trace.size() == 2 && trace.dropped() == 3 && events::check(trace).dropped == 3));
  trace.set_max_entries(3);
  trace_one();
  CHECK((trace.max_entries() == 3 && trace.size() == 3 && trace.dropped() == 3));
  trace.clear();
  CHECK((trace.entries().empty() && trace.dropped() == 0));
}

TEST_CASE_METHOD(streams_fixture, "A recorder gives back just what a listener heard, times and all", "[trace]")
{
  std::vector<trace_entry> heard;
  const events::scoped_listener listener{[&](const trace_entry& entry) { heard.push_back(entry); }};
  const events::recorder trace;
  const events::basic_event<> event{test::device};
  test::on_threads(3, [&](int) {
    for (int round = 0; round < 400; ++round)
    {
      event.record(round % 3 == 0 ? producer : consumer, round % 2 == 0 ? "same" : std::to_string(round));
      events::wait(consumer, event);
      static_cast<void>(events::sync_for(event, 0s));
    }
  });
  events::detail::wait_note hour_long;
  hour_long.begin = events::host_time::clock::now() - 1h;
  events::detail::active_tracer()->waited(hour_long);

  const auto when = [](const trace_entry& entry) {
    const auto* wait = std::get_if<wait_entry>(&entry);
    return std::pair{std::visit([](const auto& one) { return std::pair{one.time, one.thread}; }, entry),
                     wait != nullptr ? wait->end : events::host_time{}};
  };
  const std::vector<trace_entry> kept = trace.entries();
  REQUIRE(kept.size() == 3601);
  CHECK(std::equal(kept.begin(), kept.end(), heard.begin(), heard.end(), [&](const auto& left, const auto& right) {
    return left == right && when(left) == when(right);
  }));
}
