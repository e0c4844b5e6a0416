// The Chrome trace, read by Python's JSON parser, and the DOT diagram, read by Graphviz.
#include <support/tracing.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/graph.h>
#include <cuda_events/pool.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

namespace
{
using Catch::Matchers::ContainsSubstring;
using events::region_entry;
using test::streams_fixture;

// Checks what a viewer needs: slices nest, and each arrow goes forward from one slice to another.
constexpr const char* viewer = R"(
events = doc["traceEvents"]
assert doc["version"] == 1
process = {e["pid"]: e["args"]["name"][1:-1] for e in events if e["name"] == "process_name" and e["ph"] == "M"}
track = {e["tid"]: e["args"]["name"][1:-1] for e in events if e["name"] == "thread_name" and e["ph"] == "M"}
slices = [e for e in events if e["ph"] == "X"]
def end(e): return e["ts"] + e["dur"]
def named(name): return next(e for e in slices if e["name"] == name)
def at(e): return [s for s in slices if s["tid"] == e["tid"] and s["ts"] <= e["ts"] < end(s)][-1]
for a in slices:
    assert a["ts"] >= 0 and a["dur"] > 0 and a["pid"] in process and a["tid"] in track, a
    for b in slices:
        assert a["tid"] != b["tid"] or not a["ts"] < b["ts"] < end(a) < end(b), (a, b)
starts = {e["id"]: e for e in events if e["ph"] == "s"}
arrows = [(starts.pop(e["id"]), e) for e in events if e["ph"] == "f"]
assert not starts and all(s["ts"] <= f["ts"] for s, f in arrows), arrows
assert all(at(s)["ts"] <= at(f)["ts"] for s, f in arrows), "Perfetto would reverse an arrow"
)";

template <class Trace>
std::string view(const Trace& trace, const std::string& statements)
{
  std::ostringstream out = test::awkward_stream();
  events::write_chrome_trace(out, trace);
  return test::read_json(out.str(), viewer + statements);
}

template <class Trace>
std::string draw(const Trace& trace, const char* format)
{
  std::ostringstream out = test::awkward_stream();
  events::write_dot(out, trace);
  std::string drawn = test::read_with({"dot", format}, out.str());
  CHECK_THAT(drawn, !ContainsSubstring("Warning"));
  return drawn;
}

region_entry region(const char* label, std::int64_t begin, std::int64_t duration)
{
  region_entry made{0, cudaStreamLegacy, 1, label};
  made.reached  = {1, cuda::std::chrono::nanoseconds{begin}};
  made.duration = cuda::std::chrono::nanoseconds{duration};
  return made;
}
} // namespace

TEST_CASE_METHOD(streams_fixture,
                 "The timeline has a track for each stream and thread, and an arrow to each wait",
                 "[trace]")
{
  const events::recorder trace{{1000, GENERATE(false, true)}};
  const events::basic_event<> event{test::device};
  {
    test::gate gate{producer.get()};
    event.record(producer, "filled");
    events::wait(consumer, event);
    gate.open_soon();
    event.sync();
  }
  trace.sync();
  CHECK(view(trace, R"(
for s, f in arrows:
    print(at(s)["name"], "->", at(f)["name"], "on", track[f["tid"]].split()[0], "of", process[f["pid"]])
print(len(track), [e["dur"] > 1000 for e in slices if e["cat"] == "host_wait"])
)") == "filled -> wait for filled on stream of device 0\nfilled -> done on thread of host\n3 [True]\n");
}

TEST_CASE_METHOD(streams_fixture, "Waits for several events at once still nest", "[trace]")
{
  const events::recorder trace{{1000, true}};
  test::gate gate{producer.get()};
  const events::basic_event<events::flags::timing> held{producer};
  const events::basic_event<events::flags::timing> start{consumer};
  const events::basic_event<events::flags::timing> end{consumer};
  CHECK(events::sync_any({held, end}) == 1);
  CHECK(events::elapsed(start, end).count() >= 0);
  gate.open();
  trace.sync();
  CHECK(view(trace, R"(print([e["args"]["completed"] for e in slices if e["cat"] == "host_wait"]))")
        == "[False, True, True, True]\n");
}

TEST_CASE_METHOD(streams_fixture, "Regions lie at their GPU times, and a wait no earlier than its record", "[trace]")
{
  test::load_kernels(producer.get());
  const events::recorder trace;
  events::stopwatch watch;
  events::event_pool pool;
  const auto time = [&](const char* label, cuda::stream_ref stream) {
    const auto timed = watch.time(label, stream);
    test::spin(stream.get(), 2ms);
  };
  time("first", producer);
  pool.join(consumer, producer);
  time("second", consumer);
  watch.sync();
  CHECK(view(trace, R"(
first, second = named("first"), named("second")
print(first["dur"] > 1000, end(first) <= second["ts"], end(first) <= named("wait")["ts"], first["tid"] != second["tid"])
)") == "True True True True\n");
}

TEST_CASE("Regions that overlap get a track of their own, unless it is only by rounding", "[trace]")
{
  const std::vector<events::trace_entry> entries{
    region("rounded", 100, 910), region("outer", 0, 1000), region("across", 500, 3'600'000'000'001)};
  CHECK(view(entries, R"(for e in slices: print(e["name"], e["ts"], e["dur"], track[e["tid"]]))")
        == "rounded 0.100 0.900 legacy stream 1\nouter 0.000 1.000 legacy stream 1\n"
           "across 0.500 3600000000.001 legacy stream 1 (overlapping)\n");
}

TEST_CASE("Staggered regions take as many tracks as overlap at once", "[trace]")
{
  std::vector<events::trace_entry> entries;
  entries.reserve(200);
  for (std::int64_t each = 0; each < 200; ++each)
  {
    entries.emplace_back(region("staggered", 1000 * each, 4500));
  }
  CHECK(view(entries, R"(print(len({e["tid"] for e in slices}), {str(e["dur"]) for e in slices}))") == "5 {'4.500'}\n");
}

TEST_CASE_METHOD(streams_fixture, "A short span an hour into a trace keeps its length and place", "[trace]")
{
  sim::control& driver = test::simulation();
  const events::recorder trace;
  events::stopwatch late_to_fold;
  events::stopwatch watch;
  const auto time_pair = [&](events::stopwatch& on) {
    auto outer = on.time("outer", producer);
    auto inner = on.time("inner", producer);
    inner.stop();
    auto after = on.time("after", producer);
    after.stop();
    outer.stop();
    producer.sync();
  };
  time_pair(watch);
  watch.sync();
  time_pair(late_to_fold);
  driver.advance_clock(3'600'000'000'000);
  time_pair(watch);
  watch.sync();
  late_to_fold.sync();

  const auto regions = test::entries_of<region_entry>(trace);
  REQUIRE(regions.size() == 9);
  CHECK((regions[3].reached.offset - regions[0].reached.offset).count() > 3'599'000'000'000);
  for (std::size_t index = 0; index < regions.size(); index += 3)
  {
    const auto begin = [&](std::size_t which) { return regions[index + which].reached.offset.count(); };
    const auto end   = [&](std::size_t which) { return begin(which) + regions[index + which].duration.count(); };
    CAPTURE(index, begin(0), end(0), begin(1), end(1), begin(2), end(2));
    CHECK((begin(2) < begin(0) && begin(0) < end(0) && end(0) < begin(1) && end(1) < end(2)));
  }
  CHECK(view(trace, R"(print(len(track), round(slices[3]["dur"] * 1000)))")
        == "1 " + std::to_string(regions[3].duration.count()) + "\n");
}

TEST_CASE_METHOD(streams_fixture, "Each context has one time base, shared by stopwatches and recorders", "[trace]")
{
  const auto foreign = test::make_stream(test::other_context());
  const events::recorder trace{{1000, true}};
  for (cudaStream_t stream : {producer.get(), foreign.get(), consumer.get()})
  {
    events::stopwatch watch;
    watch.time("region", stream).stop();
    watch.sync();
  }
  const events::basic_event<> event{producer};
  trace.sync();
  const auto regions = test::entries_of<region_entry>(trace);
  REQUIRE(regions.size() == 3);
  CHECK((regions[0].reached.base != 0 && regions[1].reached.base != 0));
  CHECK(regions[0].reached.base != regions[1].reached.base);
  CHECK(regions[0].reached.base == regions[2].reached.base);
  CHECK(regions[0].reached.base == test::entries_of<events::record_entry>(trace).at(0).reached.base);
  CHECK(view(trace, "print(len(track))") == "3\n");
}

TEST_CASE("Waits of callbacks keep their lengths, and an arrow reaches a wait that began first", "[trace]")
{
  const auto at       = [](int time) { return events::host_time{std::chrono::microseconds{time}}; };
  const auto callback = [&](int from, int until) {
    events::wait_entry wait{-1, nullptr, 0, 1};
    wait.asynchronous = true;
    wait.time         = at(from);
    wait.end          = at(until);
    return wait;
  };
  events::record_entry record{0, cudaStreamLegacy, 1, 1};
  record.time = at(5);
  const std::vector<events::trace_entry> entries{record, callback(0, 30), callback(20, 80), callback(40, 50)};
  CHECK(
    view(entries,
         R"(print(len(arrows), sorted(track.values()), [int(e["dur"]) for e in slices if e["cat"] == "async_wait"]))")
    == "3 ['callbacks', 'callbacks', 'legacy stream 1'] [30, 60, 10]\n");
  const std::string drawn = draw(entries, "-Tplain");
  CHECK_THAT(drawn, ContainsSubstring("edge stream_1 callbacks"));
}

TEST_CASE_METHOD(streams_fixture,
                 "The diagram names an earlier graph, shows its waits, and dashes captured ones",
                 "[trace]")
{
  const events::basic_event<> input{test::device};
  events::event_pool pool;
  events::graph graph{test::device, "step"};
  const events::recorder trace;
  const auto fork_and_join = [&](cuda::stream_ref stream) {
    pool.fork(stream, consumer);
    pool.join(stream, consumer);
  };
  graph.add(fork_and_join, {graph.add_wait(input)});
  input.record(producer, "input");
  graph.submit(consumer);
  consumer.sync();

  const events::record_entry record = test::entries_of<events::record_entry>(trace).back();
  CHECK(test::entries_of<events::wait_entry>(trace).back()
        == events::wait_entry{0, consumer.get(), 0, record.event_id});
  const std::string drawn = draw(trace, "-Tplain");
  CHECK_THAT(drawn, ContainsSubstring("\\nstep\"") && ContainsSubstring(" input "));
  CHECK_THAT(drawn, Catch::Matchers::Matches(R"([^]* captured \S+ \S+ dashed [^]*)"));
}

TEST_CASE("An empty trace gives valid files", "[trace]")
{
  CHECK(view(events::recorder{}, "print(len(events), doc['otherData']['dropped'])") == "0 0\n");
  const std::string drawn = draw(events::recorder{}, "-Tplain"); // Not in the assertion, since it may skip.
  CHECK_THAT(drawn, !ContainsSubstring("node"));
}

TEST_CASE("Awkward labels stay text in JSON", "[trace]")
{
  const std::vector<events::trace_entry> entries{events::record_entry{0, cudaStreamLegacy, 1, 1, test::awkward_label},
                                                 region(test::awkward_label.c_str(), 0, 1234)};
  const std::string expected = test::awkward_label_as_read + ' ' + test::awkward_label_as_read + " 1.234\n";
  CHECK(view(entries, R"(print(slices[0]["name"], slices[1]["name"], slices[1]["dur"]))") == expected);
}

TEST_CASE("Awkward labels stay text in DOT", "[trace]")
{
  const std::string drawn =
    draw(std::vector<events::trace_entry>{events::record_entry{0, cudaStreamLegacy, 1, 1, test::awkward_label},
                                          events::wait_entry{-1, nullptr, 0, 1},
                                          events::graph_create_entry{nullptr, 0, 1, std::string(50'000, '"')}},
         "-Tsvg");
  CHECK_THAT(drawn, ContainsSubstring(">say &quot;hi&quot; \\N<"));
  CHECK_THAT(drawn, ContainsSubstring(">&lt;b&gt;&amp;amp;&lt;/b&gt; \xC3\xA9 \xEF\xBF\xBD\\<"));
}

TEST_CASE_METHOD(streams_fixture, "The diagram has counted edges between streams, and each graph", "[trace]")
{
  const events::recorder trace;
  events::event_pool pool;
  for (int round = 0; round < 12; ++round)
  {
    const auto lease = pool.record(producer, "ready");
    events::wait(consumer, lease);
  }
  events::wait(consumer, events::basic_event<>{test::device});
  const events::basic_event<> done{test::device};
  events::graph graph{test::device, "work"};
  graph.add_record(done, {graph.add([](cuda::stream_ref) {}, {}, "nothing")});
  graph.submit(consumer);
  done.sync();

  const auto wait         = test::entries_of<events::wait_entry>(trace).at(0);
  const std::string from  = "stream_" + std::to_string(test::entries_of<events::record_entry>(trace).at(0).stream_id);
  const std::string to    = "stream_" + std::to_string(wait.stream_id);
  const std::string name  = "graph_" + std::to_string(graph.id());
  const std::string drawn = draw(trace, "-Tplain");
  const std::vector<std::string> parts{"edge " + from + ' ' + to,
                                       std::string{"\"ready x12\""},
                                       "edge never_recorded " + to,
                                       "edge " + to + ' ' + name,
                                       "edge " + name + "_node_0 " + name + "_node_1",
                                       std::string{"\"event record\""},
                                       "edge " + to + " thread_" + std::to_string(wait.thread)};
  for (const std::string& part : parts)
  {
    CHECK_THAT(drawn, ContainsSubstring(part));
  }
  CHECK(view(trace, R"(print(len(arrows), at(arrows[-1][0])["name"].split()[0]))") == "13 submit\n");
}
