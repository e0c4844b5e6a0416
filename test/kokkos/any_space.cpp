// What holds on every execution space.

#include "kokkos_fixture.h"

namespace
{
static_assert(!kokkos::has_exec_wait_event<host>::value);
static_assert(events::is_event_v<kokkos::Event<host>>);
#if __cplusplus >= 202002L
static_assert(kokkos::event_for<kokkos::Event<host>, host>);
static_assert(!kokkos::event_for<kokkos::Event<host>, Kokkos::HostSpace> && !kokkos::event_for<cuda::event_ref, host>);
#endif

template <class Exec>
constexpr int fences_in_launch = events::detail::needs_no_kernel<Exec> ? 1 : 0;

struct two_kernels
{
  int* digits;

  template <class Root>
  void operator()(const Root& root) const
  {
    root.then_parallel_for(1, test::append_digit{digits, 1}).then_parallel_for(1, test::append_digit{digits, 2});
  }
};
} // namespace

FOR_EACH_SPACE("An event never recorded is complete, and nothing waits for it")
{
  const kokkos::Event<TestType> empty;
  const kokkos::Event<TestType> named{"named"};
  CHECK(empty.label().empty());
  CHECK(named.label() == "named");
  kokkos::wait(empty, named);
  kokkos::wait(this->first, empty, named);
  CHECK((empty.is_complete() && named.is_complete()));
}

FOR_EACH_SPACE("Events order instances of any two spaces, at each record, without a fence")
{
  const host other  = new_instance<host>();
  int* const digits = this->digits.data();
  const kokkos::Event<TestType> event;
  const int fences = this->fences;
  for (int round = 0; round < 200; ++round)
  {
    *digits = 0;
    test::append(this->first, digits, 1);
    kokkos::record(event, this->first);
    kokkos::space_depends_on(this->second, event);
    test::append(this->second, digits, 2);
    event.record(this->second);
    kokkos::wait(other, event);
    test::append(other, digits, 3);
    kokkos::wait(this->first, kokkos::Event{"on the host", other}, event);
    test::append(this->first, digits, 4);
    event.record(this->first);
    event.fence();
    REQUIRE((event.is_complete() && *digits == 1234));
  }
  // On Threads, each of the test's own kernels fences.
  CHECK(this->fences - fences == 200 * (3 * fences_in_launch<TestType> + fences_in_launch<host>));

#if KOKKOS_VERSION >= 30500 // Before that, Kokkos never calls the hook for a host space.
  this->first.fence();
  CHECK(this->fences > fences);
#endif
}

FOR_EACH_SPACE("Copies share one event, and traces bind each wait to its record")
{
  const events::recorder trace;
  const kokkos::Event<TestType> event{"halo"};
  const kokkos::Event<TestType> copy = event; // NOLINT(performance-unnecessary-copy-initialization)
  copy.fence();
  event.record(this->first);
  kokkos::wait(this->second, copy);
  copy.record(this->second);
  event.fence();

  const auto records = test::entries_of<events::record_entry>(trace);
  const auto waits   = test::entries_of<events::wait_entry>(trace);
  REQUIRE((records.size() == 2 && waits.size() == 3));
  CHECK((records[0].label == "halo" && records[1].label == "halo"));
  CHECK(records[0].device == test::device_id(this->first));
  CHECK((records[0].stream_id != records[1].stream_id) == test::are_distinct(this->first, this->second));
  CHECK(waits[0].never_recorded);
  CHECK(waits[1].event_id == records[0].event_id);
  CHECK(waits[1].stream_id == records[1].stream_id);
  CHECK((waits[1].end == waits[1].time) == kokkos::has_exec_wait_event_v<TestType>);
  CHECK(waits[1].device == test::device_id(this->second));
  CHECK(waits[2].event_id == records[1].event_id);
  CHECK(waits[2].device == test::device_id(this->second));
  CHECK(waits[2].on_host());
}

FOR_EACH_SPACE("Deadline waits and on_done take an event, and on_done keeps a copy")
{
  std::promise<int> seen;
  auto result = seen.get_future();
  {
    test::append(this->first, this->digits.data(), 7);
    const kokkos::Event event{"done", this->first};
    events::on_done(event,
                    [digits = this->digits.data(), seen = std::move(seen)](const std::exception_ptr& error) mutable {
                      seen.set_value(error == nullptr ? *digits : -1);
                    });
    CHECK(events::sync_for(event, 5s));
  }
  CHECK(result.get() == 7);
}

FOR_EACH_SPACE("A graph runs at each submit, and its entries share one id")
{
  const events::recorder trace;
  auto graph = kokkos::create_graph(this->first, two_kernels{this->digits.data()});
  if (GENERATE(true, false))
  {
    kokkos::instantiate(graph);
  }
  kokkos::submit(graph, this->second);
  kokkos::instantiate(graph);
  kokkos::submit(kokkos::Graph<TestType>{graph}, this->second);
  kokkos::Event{"after", this->second}.fence();
  CHECK(this->digits() == 1212);

  const auto created      = test::entries_of<events::graph_create_entry>(trace);
  const auto instantiated = test::entries_of<events::graph_instantiate_entry>(trace);
  const auto submitted    = test::entries_of<events::graph_submit_entry>(trace);
  REQUIRE((created.size() == 1 && instantiated.size() == 1 && submitted.size() == 2));
  CHECK(created[0].device == test::device_id(this->first));
  CHECK(instantiated[0].graph_id == created[0].graph_id);
  CHECK(submitted[1].graph_id == created[0].graph_id);
  CHECK(submitted[1].device == test::device_id(this->second));
  CHECK(submitted[1].stream_id == test::entries_of<events::record_entry>(trace).at(0).stream_id);

  const auto nodes = test::entries_of<events::graph_add_node_entry>(trace);
  if (kokkos::has_exec_wait_event_v<TestType>)
  {
    REQUIRE(nodes.size() == 3); // With Kokkos's empty root.
    CHECK(nodes[2].type == cudaGraphNodeTypeKernel);
    CHECK(nodes[2].predecessors == std::vector{nodes[1].node});
  }
  else
  {
    CHECK(nodes.empty());
  }
}

FOR_EACH_SPACE("A graph may be empty, be made by Kokkos, or be made for a device handle")
{
  const events::recorder trace;
  const two_kernels kernels{this->digits.data()};
  kokkos::submit(kokkos::create_graph(this->second), this->second);
#if KOKKOS_VERSION >= 50100
  const auto where = Kokkos::Experimental::get_device_handle(this->second);
#else
  const TestType& where = this->second;
#endif
  const kokkos::Graph<TestType> adopted{Kokkos::Experimental::create_graph(where, kernels), "adopted"};
  const auto graph = kokkos::create_graph(where, kernels);
  kokkos::submit(adopted, this->second);
  kokkos::submit(graph, this->second);
  this->second.fence();
  CHECK(this->digits() == 1212);

  const auto created = test::entries_of<events::graph_create_entry>(trace);
  REQUIRE(created.size() == 3);
  CHECK(created[1].label == "adopted");
  for (const events::graph_create_entry& entry : created)
  {
    CHECK(entry.device == test::device_id(this->second));
    CHECK((entry.graph != nullptr) == kokkos::has_exec_wait_event_v<TestType>);
  }
}

FOR_EACH_SPACE("Several threads may make the first record at once, and none of them fences")
{
  const int fences = this->fences;
  for (int round = 0; round < 20; ++round)
  {
    const kokkos::Event<TestType> event;
    test::on_threads(3, [&](int /*thread*/) {
      event.record(this->first);
      event.fence();
    });
    REQUIRE(events::sync_for(event, 5s));
  }
  CHECK(this->fences == fences);
}

TEST_CASE_METHOD(test::kokkos_fixture, "A host event may be recorded on one thread while others wait", "[kokkos]")
{
  const kokkos::Event<host> event;
  const host exec = new_instance<host>();
  std::atomic<int> complete{0};
  test::on_threads(3, [&](int thread) {
    for (int round = 0; round < 500; ++round)
    {
      thread == 0 ? event.record(exec) : event.fence();
      complete += event.is_complete() ? 1 : 0;
    }
  });
  CHECK(complete == 1500); // A host space finishes a kernel before its launch returns.
}

TEST_CASE("Without CUDA in Kokkos, events never load the driver", "[kokkos][no-sanitizer-driver]")
{
#ifdef KOKKOS_ENABLE_CUDA
  SKIP("needs a Kokkos without CUDA");
#else
  if (test::ran_in_child())
  {
    return;
  }
  const two_instances<host> kokkos;
  const events::recorder trace;
  const kokkos::Event event{"quiet", kokkos.first};
  kokkos::wait(kokkos.second, event);
  event.fence();
  CHECK(trace.size() == 3);
  CHECK(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) == nullptr);
#endif
}
