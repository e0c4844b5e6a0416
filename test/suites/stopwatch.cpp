// The stopwatch, and the histogram behind its quantiles.
#include <support/tracing.h>

#include <cuda_events/host_event.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>

#include <random>

namespace
{
using Catch::Matchers::ContainsSubstring;

struct watch_fixture : test::streams_fixture
{
  events::stopwatch watch;
};

void time_empty(events::stopwatch& watch, std::string_view label, cuda::stream_ref stream, int times = 1)
{
  for (int each = 0; each < times; ++each)
  {
    const auto region = watch.time(label, stream);
  }
}

std::uint64_t count_of(const events::stopwatch_report& report, std::string_view label)
{
  const events::region_statistics* const found = report.find(label);
  return found != nullptr ? found->count() : 0;
}
} // namespace

TEST_CASE("The histogram's quantiles are within 1/64 of the sorted values', at every scale", "[stopwatch]")
{
  std::mt19937_64 random{GENERATE(1U, 2U)};
  events::detail::log_histogram histogram;
  std::vector<std::int64_t> values;
  for (int each = 0; each < 1000; ++each)
  {
    values.push_back(static_cast<std::int64_t>(random() >> (1 + (random() % 63))));
    histogram.add(values.back());
  }
  std::sort(values.begin(), values.end());
  int wrong = 0;
  for (std::size_t rank = 1; rank <= values.size(); ++rank)
  {
    const std::int64_t exact = values[rank - 1];
    wrong += static_cast<int>(std::abs(histogram.quantile(static_cast<double>(rank) / 1000) - exact) > exact / 64);
  }
  CHECK(wrong == 0);
  CHECK((histogram.quantile(0) == values.front() && histogram.quantile(1) == values.back()));
  CHECK(histogram.total() == std::numeric_limits<std::int64_t>::max());
}

TEST_CASE("The histogram is exact for small and for identical values", "[stopwatch]")
{
  events::detail::log_histogram histogram;
  for (const std::int64_t value : {7, 1, 63, -4, 9})
  {
    histogram.add(value);
  }
  CHECK((histogram.count() == 5 && histogram.total() == 80 && histogram.quantile(0.5) == 7));
  histogram.clear();
  for (int each = 0; each < 5; ++each)
  {
    histogram.add(123'457);
  }
  CHECK((histogram.quantile(0.5) == 123'457 && histogram.total() == 617'285));
}

TEST_CASE_METHOD(watch_fixture, "Nested regions are timed on the GPU, each under its label", "[stopwatch]")
{
  test::load_kernels(producer.get());
  {
    std::string label = "outer";
    const auto outer  = watch.time(label, producer);
    label             = "other";
    for (const auto time : {1ms, 6ms, 3ms})
    {
      const auto inner = watch.time("inner", producer);
      test::spin(producer.get(), time);
    }
  }
  watch.sync();
  const events::stopwatch_report report = watch.report();
  REQUIRE(report.regions.size() == 2);
  const events::region_statistics& inner = report.regions[1];
  CHECK((inner.label() == "inner" && inner.count() == 3 && report.pending == 0));
  CHECK((inner.min().count() > 900'000 && inner.median().count() > 2'700'000 && inner.max().count() > 5'400'000));
  CHECK((inner.min() <= inner.median() && inner.median() <= inner.max() && inner.mean() == inner.total() / 3));
  CHECK(report.regions[0].total() >= inner.total());
  CHECK(report.find("other") == nullptr);
  CHECK_FAILS(inner.quantile(1.5), cudaErrorInvalidValue, "from 0 to 1");
  CHECK_FAILS(inner.quantile(std::nan("")), cudaErrorInvalidValue, "from 0 to 1");
}

TEST_CASE_METHOD(watch_fixture, "A held stream blocks neither the host nor other streams' regions", "[stopwatch]")
{
  test::gate gate{producer.get()};
  time_empty(watch, "held", producer, 50);
  time_empty(watch, "free", consumer, 50);
  auto open = watch.time("open", consumer);
  REQUIRE(test::finishes(consumer.get()));
  const events::stopwatch_report early = watch.report();
  CHECK((early.pending == 51 && count_of(early, "held") == 0 && count_of(early, "free") == 50));

  gate.open_soon();
  watch.sync();
  const events::stopwatch_report late = watch.report();
  CHECK((late.pending == 1 && count_of(late, "held") == 50));
}

TEST_CASE_METHOD(test::streams_fixture, "Regions past a limit are counted, and timing resumes", "[stopwatch]")
{
  events::stopwatch watch{{2, 3}};
  {
    test::gate gate{producer.get()};
    time_empty(watch, "a", producer, 5);
    CHECK_FALSE(watch.time("a", producer));
  }
  producer.sync();
  time_empty(watch, "b", producer);
  time_empty(watch, "c", producer, 2);
  watch.sync();
  const events::stopwatch_report report = watch.report();
  CHECK((report.over_max_pending == 3 && report.over_max_labels == 2));
  CHECK((count_of(report, "a") == 3 && count_of(report, "b") == 1 && report.regions.size() == 2));
  std::ostringstream out;
  out << report;
  CHECK_THAT(out.str(), ContainsSubstring("\n2 not timed, over max_labels\n3 not timed, over max_pending\n"));
  CHECK_FAILS((events::stopwatch{{0, 1}}), cudaErrorInvalidValue, "max_labels");
  CHECK_FAILS((events::stopwatch{{1, 0}}), cudaErrorInvalidValue, "max_pending");
}

TEST_CASE_METHOD(watch_fixture, "Folding needs no report, reuses events, and asks once for each region", "[stopwatch]")
{
  const test::call_log log;
  for (int each = 0; each < 330; ++each)
  {
    time_empty(watch, "a", producer);
    CU_CALL(cuStreamSynchronize, producer.get());
  }
  CHECK(log.count("cuEventCreate") <= 70);
  CHECK(log.count("cuEventRecord") == 660);
  CHECK(log.count("cuEventElapsedTime") <= 341);
  CHECK(log.count("cuEventQuery") + log.count("cuEventSynchronize") == 0);
}

TEST_CASE_METHOD(test::streams_fixture,
                 "A reset gives the last report, frees labels and keeps what is pending",
                 "[stopwatch]")
{
  events::stopwatch watch{{2, 10}};
  time_empty(watch, "old", producer, 2);
  watch.sync();
  auto open                            = watch.time("open", producer);
  const events::stopwatch_report first = watch.reset();
  open.stop();
  time_empty(watch, "new", producer);
  watch.sync();
  const events::stopwatch_report second = watch.report();
  CHECK((count_of(first, "old") == 2 && first.pending == 1));
  CHECK((count_of(second, "old") == 0 && count_of(second, "open") == 1 && count_of(second, "new") == 1));
}

TEST_CASE_METHOD(watch_fixture, "A region ends once, however it is moved, and may outlive its stopwatch", "[stopwatch]")
{
  auto first = watch.time("a", producer);
  auto moved = std::move(first);
  moved      = watch.time("a", producer);
  test::on_new_thread([&] { moved.stop(); });
  moved.stop();
  watch.sync();
  CHECK(count_of(watch.report(), "a") == 2);
  moved = events::stopwatch{}.time("orphan", producer);
  CHECK(moved);
}

TEST_CASE_METHOD(watch_fixture, "Threads, contexts and default streams share a stopwatch", "[stopwatch]")
{
  const auto foreign = test::make_stream(test::other_context());
  const std::array<cudaStream_t, 6> streams{
    producer.get(), producer.get(), foreign.get(), nullptr, cudaStreamPerThread, cudaStreamPerThread};
  std::atomic<std::uint64_t> taken{0};
  test::on_threads(streams.size(), [&](int index) {
    time_empty(watch, "a", streams.at(index), 100);
    taken += count_of(watch.reset(), "a");
    time_empty(watch, "a", streams.at(index), 100);
    watch.sync();
  });
  CHECK(taken + count_of(watch.report(), "a") == 1200);
}

TEST_CASE_METHOD(watch_fixture,
                 "A stopwatch harms no capture, and a captured region is counted, not timed",
                 "[stopwatch]")
{
  const events::recorder trace;
  const auto blocking = test::make_stream(test::primary_context(), CU_STREAM_DEFAULT);
  auto begun_before   = watch.time("across", blocking.get());
  test::capture capture{blocking.get()};
  begun_before.stop();
  time_empty(watch, "inside", blocking.get());
  time_empty(watch, "legacy", cudaStreamLegacy);
  auto ended_after      = watch.time("across", blocking.get());
  const auto use_beside = [&] {
    time_empty(watch, "beside", consumer, 70);
    static_cast<void>(watch.report());
    watch.sync();
  };
  use_beside();
  test::on_new_thread(use_beside);
  REQUIRE(capture.end());
  ended_after.stop();
  CHECK(capture.count_nodes(CU_GRAPH_NODE_TYPE_EVENT_RECORD) == 0);
  const events::stopwatch_report report = watch.report();
  CHECK((report.captured == 4 && report.pending == 0 && report.failed == 0));
  CHECK((report.regions.size() == 1 && count_of(report, "beside") == 140 && trace.size() == 140));
}

TEST_CASE("A kernel fault reaches sync, and is never a time", "[stopwatch][no-sanitizer-fault]")
{
  test::needs_driver();
  if (test::ran_in_child())
  {
    return;
  }
  const auto stream = test::make_stream();
  test::load_kernels(stream.get());
  events::stopwatch watch;
  test::gate gate{stream.get()};
  {
    const auto region = watch.time("faults", stream.get());
    test::trap(stream.get());
  }
  gate.open_soon();
  CHECK_FAILS(watch.sync(), test::any_status, "earlier GPU work failed");
  const events::stopwatch_report report = watch.report();
  CHECK((report.failed == 1 && report.pending == 0 && report.regions.empty()));
}

TEST_CASE("A reset fails the regions under way, and later ones work", "[stopwatch]")
{
  test::needs_driver();
  if (test::ran_in_child())
  {
    return;
  }
  const events::recorder trace{{100, true}};
  events::stopwatch watch;
  time_empty(watch, "before", cudaStreamLegacy);
  watch.sync();
  time_empty(watch, "ended", cudaStreamLegacy);
  auto open = watch.time("open", cudaStreamLegacy);
  test::reset_device();
  open.stop();
  time_empty(watch, "after", cudaStreamLegacy);
  CHECK_FAILS(watch.sync(), cudaErrorContextIsDestroyed, "reset");
  watch.sync();
  const events::stopwatch_report report = watch.report();
  CHECK((report.failed == 2 && count_of(report, "after") == 1));
}

TEST_CASE_METHOD(watch_fixture, "A refused record throws at the beginning, and is counted at the end", "[stopwatch]")
{
  {
    const test::injected_failure failure{GENERATE("cuEventCreate", "cuEventRecord"), CUDA_ERROR_OUT_OF_MEMORY};
    CHECK_FAILS(watch.time("a", producer), cudaErrorMemoryAllocation, "memory");
  }
  const test::injected_failure failure{"cuEventRecord", CUDA_ERROR_OUT_OF_MEMORY, 1};
  time_empty(watch, "a", producer);
  CHECK_FAILS(watch.sync(), cudaErrorMemoryAllocation, "cuEventRecord");
  const events::stopwatch_report report = watch.report();
  CHECK((report.pending == 0 && report.failed == 1 && report.regions.empty()));
}

TEST_CASE_METHOD(watch_fixture, "A region is one entry, and a listener may call the stopwatch", "[stopwatch][trace]")
{
  const events::recorder trace;
  std::uint64_t seen = 0;
  const events::scoped_listener listener{[&](const events::region_entry&) {
    seen = count_of(watch.report(), "a");
    time_empty(watch, "listener's", producer);
  }};
  cudaStream_t handle = nullptr;
  {
    const cuda::stream brief{test::device};
    handle = brief.get();
    time_empty(watch, "a", brief);
  }
  watch.sync();
  watch.sync();
  REQUIRE(trace.size() == 1);
  const auto entry                      = test::entries_of<events::region_entry>(trace).at(0);
  const events::stopwatch_report report = watch.report();
  CHECK(entry == events::region_entry{0, handle, 0, "a"});
  CHECK((seen == 1 && entry.duration == report.find("a")->total() && entry.time <= entry.end));
}

TEST_CASE_METHOD(watch_fixture, "A report is valid JSON and a table, whatever the label and locale", "[stopwatch]")
{
  time_empty(watch, test::awkward_label, producer, 12);
  watch.sync();
  const events::stopwatch_report report = watch.report();
  std::ostringstream table              = test::awkward_stream();
  table << report;
  const std::string text = table.str();
  CHECK(std::count(text.begin(), text.end(), '\n') == 2);
  CHECK_THAT(text, ContainsSubstring(" 12 ") && ContainsSubstring("median"));

  std::ostringstream json = test::awkward_stream();
  events::write_json(json, report);
  CHECK(test::read_json(json.str(), "r, = doc['regions']; print(doc['version'], r['count'], r['max_ns'], r['label'])")
        == "1 12 " + std::to_string(report.regions[0].max().count()) + ' ' + test::awkward_label_as_read + '\n');
}

TEST_CASE_METHOD(watch_fixture, "A region that a listener happens to aggregate is still reported", "[stopwatch][trace]")
{
  const events::recorder trace;
  const events::scoped_listener listener{[&](const events::region_entry&) { watch.sync(); }};
  time_empty(watch, "aggregated by the listener", producer);
  events::stopwatch other;
  time_empty(other, "first", producer);
  other.sync();
  const auto regions = test::entries_of<events::region_entry>(trace);
  REQUIRE(regions.size() == 2);
  CHECK(regions[1].label == "aggregated by the listener");
}

TEST_CASE_METHOD(watch_fixture, "sync waits for the regions that another thread is reporting", "[stopwatch][trace]")
{
  const events::recorder trace;
  std::atomic<bool> stop{false};
  const auto aggregator = std::async(std::launch::async, [&] {
    while (!stop)
    {
      static_cast<void>(watch.report());
    }
  });
  int missed            = 0;
  for (std::size_t round = 1; round <= 100; ++round)
  {
    time_empty(watch, "a", producer, 10);
    watch.sync();
    missed += static_cast<int>(trace.size() != 10 * round);
  }
  stop = true;
  aggregator.wait();
  CHECK(missed == 0);
}

TEST_CASE_METHOD(watch_fixture, "A stream keeps its id for a region from an earlier recorder", "[stopwatch][trace]")
{
  {
    const events::recorder earlier;
    time_empty(watch, "old", producer);
  }
  const events::recorder trace;
  time_empty(watch, "new", producer);
  watch.sync();
  const auto regions = test::entries_of<events::region_entry>(trace);
  REQUIRE(regions.size() == 2);
  CHECK(regions[0].stream_id == regions[1].stream_id);
}

TEST_CASE_METHOD(watch_fixture, "A region on the per-thread stream fails if it ends on another thread", "[stopwatch]")
{
  auto region = watch.time("moved", cudaStreamPerThread);
  test::on_new_thread([&] { region.stop(); });
  CHECK_FAILS(watch.sync(), cudaErrorInvalidValue, "ended on another thread");
  const events::stopwatch_report report = watch.report();
  CHECK((report.failed == 1 && report.pending == 0 && report.regions.empty()));
}

TEST_CASE_METHOD(watch_fixture,
                 "A region on the per-thread stream fails on a thread that replaces its own",
                 "[stopwatch]")
{
  std::optional<events::stopwatch::region> region;
  test::on_new_thread([&] { region.emplace(watch.time("moved", cudaStreamPerThread)); });
  test::on_new_thread([&] { region.reset(); });
  CHECK_FAILS(watch.sync(), cudaErrorInvalidValue, "ended on another thread");
  CHECK(watch.report().failed == 1);
}

// On a GPU so many held streams would share hardware queues with the free one, and hold it too.
TEST_CASE_METHOD(test::simulated_fixture,
                 "Stuck streams that fill max_pending leave a free one its places, at a fixed cost",
                 "[stopwatch]")
{
  constexpr std::size_t stuck_count = 64;
  events::stopwatch watch{{2, 4 * stuck_count}};
  events::host_event go;
  const cuda::stream free{test::device};
  std::vector<cuda::stream> stuck;
  for (std::size_t each = 0; each < stuck_count; ++each)
  {
    events::wait(stuck.emplace_back(test::device), go);
    time_empty(watch, "stuck", stuck.back(), 4);
  }
  constexpr std::size_t rounds = 20;
  const test::call_log log;
  for (std::size_t round = 0; round < rounds; ++round)
  {
    time_empty(watch, "free", free, 3);
    free.sync();
    time_empty(watch, "stuck", stuck[round], 3); // These try to take back whatever is free.
  }
  CHECK(log.count("cuEventElapsedTime") < 6 * rounds * 12);
  go.signal();
  watch.sync();
  const events::stopwatch_report report = watch.report();
  CHECK(count_of(report, "free") == 3 * rounds);
  CHECK(count_of(report, "stuck") + report.over_max_pending == (4 * stuck_count) + (3 * rounds));
  CHECK(report.pending == 0);
}

TEST_CASE_METHOD(watch_fixture, "A long label is shortened in the table, and whole in JSON", "[stopwatch]")
{
  std::string label = "<";
  while (label.size() < 100'000)
  {
    label += "\xE2\x82\xAC";
  }
  time_empty(watch, label += "!>", producer);
  time_empty(watch, "short", producer);
  watch.sync();
  std::ostringstream table;
  table << watch.report();
  CHECK(table.str().size() < 600);
  CHECK_THAT(table.str(),
             ContainsSubstring("\n<\xE2\x82\xAC") && ContainsSubstring("\xAC...\xE2") && ContainsSubstring("\xAC!> "));
  CHECK_THAT(table.str(), !ContainsSubstring("\xEF\xBF\xBD") && !ContainsSubstring("fffd"));
  std::ostringstream json;
  events::write_json(json, watch.report());
  CHECK_THAT(json.str(), ContainsSubstring(label));
}
