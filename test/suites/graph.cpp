// Building, submitting and tracing graphs.
#include <support/tracing.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/graph.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

namespace
{
using events::graph_add_node_entry;
using timed = events::basic_event<events::flags::timing>;
using nodes = std::vector<cudaGraphNode_t>;

//! Has stages that set a word of memory, which the host can read.
struct graph_fixture : test::streams_fixture
{
  const test::pinned_words words{4};
  events::graph graph{test::device};

  [[nodiscard]] auto set(std::size_t index, unsigned value) const
  {
    return [this, index, value](cuda::stream_ref stream) {
      CU_CALL(cuMemsetD32Async, words.address(index), value, 1, stream.get());
    };
  }

  void run()
  {
    graph.submit(producer);
    producer.sync();
  }

  void check_still_usable()
  {
    CHECK(events::graph_ref{graph}.nodes().empty());
    graph.add(set(3, 9));
    run();
    CHECK((words[0] == 0 && words[3] == 9));
  }
};
} // namespace

TEST_CASE_METHOD(graph_fixture, "A graph runs its stages in order, at each submit and not before", "[graph]")
{
  const auto first  = graph.add(set(0, 1));
  const auto beside = graph.add(set(1, 2));
  graph.add(set(0, 3), {first, beside, first});
  CHECK(events::graph_ref{graph}.edges().size() == 2);
  CHECK((graph.get_exec() == nullptr && words[0] == 0));
  for (int round = 0; round < 2; ++round)
  {
    run();
    CHECK((words[0] == 3 && words[1] == 2));
    words.write(producer.get(), 0, 0);
  }
  producer.sync();
  CHECK(graph.get_exec() != nullptr);
  CHECK(test::current_context() == nullptr);
}

TEST_CASE_METHOD(graph_fixture, "A graph emits exactly its entries, and a wait is bound to its submit", "[graph]")
{
  const events::basic_event<> done{test::device};
  const events::recorder trace;
  graph           = events::graph{test::device, "work"};
  const auto root = graph.add(set(0, 1), {}, "fill");
  const auto last = graph.add_record(done, {root});
  graph.instantiate();
  graph.instantiate();
  graph.submit(producer);
  done.sync();

  const auto submit = test::entries_of<events::graph_submit_entry>(trace).at(0);
  CHECK((submit.event_id != 0 && submit.stream_id != 0));
  cudaGraph_t handle = graph.get();
  CHECK(trace.entries()
        == std::vector<events::trace_entry>{
          events::graph_create_entry{handle, 0, graph.id(), "work"},
          graph_add_node_entry{handle, 0, graph.id(), root.get(), {}, "fill", cudaGraphNodeTypeGraph},
          graph_add_node_entry{handle, 0, graph.id(), last.get(), {root.get()}, "", cudaGraphNodeTypeEventRecord},
          events::graph_instantiate_entry{handle, 0, graph.id()},
          events::graph_submit_entry{handle, 0, graph.id(), producer.get(), 0, submit.event_id, "work"},
          events::wait_entry{-1, nullptr, 0, submit.event_id}});
}

TEST_CASE_METHOD(graph_fixture, "Timed events give each stage's time at every submit", "[graph]")
{
  test::load_kernels(producer.get());
  const timed start{test::device};
  const timed end{test::device};
  const auto stage =
    graph.add([](cuda::stream_ref stream) { test::spin(stream.get(), 2ms); }, {graph.add_record(start)});
  graph.add_record(end, {stage});
  for (int round = 0; round < 3; ++round)
  {
    const timed before{producer};
    graph.submit(producer);
    CHECK(events::elapsed(start, end).count() > 1'000'000);
    CHECK(events::elapsed(before, start).count() >= 0);
  }
}

TEST_CASE_METHOD(graph_fixture, "A wait node holds what follows it until the latest record", "[graph]")
{
  const events::basic_event<> ready{test::device};
  graph.add(set(0, 1), {graph.add_wait(ready)});
  run(); // A first launch may need the GPU to itself.
  test::gate gate{consumer.get()};
  ready.record(consumer);
  graph.submit(producer);
  CHECK(test::waits_for(gate, producer));
}

TEST_CASE_METHOD(graph_fixture, "A stage may fork and join, or queue nothing", "[graph]")
{
  events::event_pool pool;
  const auto nothing = graph.add([](cuda::stream_ref) {});
  graph.add(
    [&](cuda::stream_ref stream) {
      pool.fork(stream, consumer);
      set(0, 1)(consumer);
      set(1, 2)(stream);
      pool.join(stream, consumer);
    },
    {nothing});
  run();
  CHECK((words[0] == 1 && words[1] == 2));
}

TEST_CASE_METHOD(graph_fixture, "A callable that fails leaves the graph and the streams usable", "[graph]")
{
  events::event_pool pool;
  const events::basic_event<> event{test::device};
  const auto add = [&](const std::function<void(cuda::stream_ref)>& then) {
    graph.add([&](cuda::stream_ref stream) {
      set(0, 1)(stream);
      then(stream);
    });
  };
  const auto fork = [&](cuda::stream_ref stream) {
    pool.fork(stream, consumer);
    set(0, 1)(consumer);
  };
  const auto fork_and_throw = [&](cuda::stream_ref stream) {
    fork(stream);
    throw std::logic_error{"mine"};
  };
  CHECK_THROWS_AS(add([](cuda::stream_ref) { throw std::logic_error{"mine"}; }), std::logic_error);
  CHECK_THROWS_AS(add(fork_and_throw), std::logic_error);
  CHECK_FAILS(add(fork), cudaErrorStreamCaptureUnjoined, "did not join");
  CHECK_FAILS(add([](cuda::stream_ref stream) { CU_TRY(cuStreamSynchronize, stream.get()); }),
              cudaErrorStreamCaptureInvalidated,
              "what a capture forbids");
  CHECK_FAILS(add([&](cuda::stream_ref stream) { events::record(stream, events::external, event); }),
              cudaErrorNotSupported,
              "use add_record");
  CHECK(test::finishes(consumer.get()));
  check_still_usable();
}

TEST_CASE_METHOD(graph_fixture, "A node of another graph is refused before the callable runs", "[graph]")
{
  const events::graph_node foreign = events::graph{test::device}.add(set(0, 1));
  graph                            = events::graph{test::device};
  bool called                      = false;
  CHECK_FAILS(graph.add([&](cuda::stream_ref) { called = true; }, {foreign}), cudaErrorInvalidValue, "another graph");
  CHECK_FALSE(called);
  CHECK_FAILS(graph.add_wait(cudaEvent_t{}), cudaErrorInvalidResourceHandle, "the event is empty");
  check_still_usable();
}

TEST_CASE_METHOD(graph_fixture, "An instantiated graph refuses changes, and still runs", "[graph]")
{
  const events::basic_event<> event{test::device};
  graph.add(set(0, 1));
  graph.instantiate();
  CHECK_FAILS(graph.add(set(0, 2)), cudaErrorIllegalState, "already instantiated");
  CHECK_FAILS(graph.add_record(event), cudaErrorIllegalState, "already instantiated");
  CHECK_FAILS(graph.add_wait(event), cudaErrorIllegalState, "already instantiated");
  run();
  CHECK(words[0] == 1);
}

TEST_CASE_METHOD(graph_fixture, "A moved graph keeps its nodes, and an empty one throws", "[graph]")
{
  const auto first = graph.add(set(0, 1));
  events::graph moved{std::move(graph)};
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_FALSE(graph);
  CHECK_FAILS(graph.add(set(0, 1)), cudaErrorInvalidResourceHandle, "the graph is empty");
  CHECK_FAILS(graph.submit(producer), cudaErrorInvalidResourceHandle, "the graph is empty");
  CHECK_FAILS(events::graph_ref{graph}.nodes(), cudaErrorInvalidResourceHandle, "the graph is empty");
  // NOLINTEND(bugprone-use-after-move)
  CHECK_FAILS(events::graph{test::missing_device}, cudaErrorInvalidDevice, "device 99");
  moved.add(set(0, 2), {first});
  graph = std::move(moved);
  run();
  CHECK(words[0] == 2);
}

TEST_CASE_METHOD(graph_fixture, "A graph's whole life harms no capture, and a capturing stream is refused", "[graph]")
{
  test::capture capture{consumer.get()};
  const auto use = [&] {
    events::graph own{test::device};
    own.add(set(0, 1));
    CHECK_FAILS(own.submit(consumer), cudaErrorStreamCaptureUnsupported, "unharmed");
    own.submit(producer);
    CHECK(test::finishes(producer.get()));
  };
  use();
  test::on_new_thread(use);
  CHECK(capture.end());
}

TEST_CASE_METHOD(graph_fixture, "Whichever driver call fails, a graph leaks nothing", "[graph]")
{
  const char* const call =
    GENERATE("cuStreamCreateWithPriority", "cuStreamBeginCapture", "cuGraphGetNodes", "cuGraphAddChildGraphNode");
  {
    const test::injected_failure failure{call, CUDA_ERROR_OUT_OF_MEMORY};
    CHECK_FAILS(graph.add(set(0, 1)), cudaErrorMemoryAllocation, call);
  }
  check_still_usable();
}

TEST_CASE_METHOD(graph_fixture, "A graph_ref traces a captured graph, predecessors first", "[graph]")
{
  events::event_pool pool;
  const test::context_scope scope;
  test::capture capture{producer.get()};
  set(0, 1)(producer);
  pool.fork(producer, consumer);
  set(1, 1)(producer);
  set(2, 1)(consumer);
  pool.join(producer, consumer);
  set(3, 1)(producer);
  REQUIRE(capture.end());

  const events::recorder trace;
  const events::graph_ref view{capture.graph()};
  const std::uint64_t id = view.trace(test::device, "diamond");
  CHECK(trace.entries().at(0) == events::trace_entry{events::graph_create_entry{view.get(), 0, id, "diamond"}});
  const auto added = test::entries_of<graph_add_node_entry>(trace);
  REQUIRE(added.size() == 4);
  CHECK(added[0] == graph_add_node_entry{view.get(), 0, id, added[0].node, {}, "", cudaGraphNodeTypeMemset});
  CHECK((added[1].predecessors == nodes{added[0].node} && added[2].predecessors == nodes{added[0].node}));
  const nodes middle{added[1].node, added[2].node};
  CHECK(std::is_permutation(middle.begin(), middle.end(), added[3].predecessors.begin(), added[3].predecessors.end()));
  CHECK(view.trace(test::device) != id);
  CHECK(events::graph_ref{graph}.trace(test::device) == graph.id());
}

TEST_CASE("A graph from before a reset says so, and ends quietly", "[graph]")
{
  test::needs_driver();
  if (!test::ran_in_child())
  {
    events::graph graph{test::device};
    graph.add([](cuda::stream_ref) {});
    graph.instantiate();
    test::reset_device();
    CHECK_FAILS(graph.submit(cudaStreamPerThread), cudaErrorContextIsDestroyed, "has been reset");
  }
}

TEST_CASE_METHOD(graph_fixture, "A graph is instantiated with its options, once", "[graph]")
{
  graph.add(set(0, 1));
  graph.instantiate({true});
  graph.instantiate({true});
  graph.instantiate();
  CHECK_FAILS(graph.instantiate({false}), cudaErrorIllegalState, "with other options");
  run();
  CHECK(words[0] == 1);
}

TEST_CASE_METHOD(graph_fixture, "keep_priorities reaches the driver, and is off by default", "[graph]")
{
  const test::call_log log;
  graph.instantiate();
  events::graph{producer}.instantiate({true});
  const auto calls = log.calls("cuGraphInstantiateWithFlags");
  REQUIRE(calls.size() == 2);
  CHECK((calls[0].arguments[2] == 0 && calls[1].arguments[2] == CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY));
}

TEST_CASE_METHOD(graph_fixture, "A wide join names each predecessor once, in the order given", "[graph]")
{
  std::vector<events::graph_node> twice;
  nodes once;
  for (int each = 0; each < 300; ++each)
  {
    twice.insert(twice.end(), 2, graph.add([](cuda::stream_ref) {}));
    once.push_back(twice.back().get());
  }
  const events::recorder trace;
  graph.add([](cuda::stream_ref) {}, twice);
  CHECK(test::entries_of<graph_add_node_entry>(trace).at(0).predecessors == once);
}
