// Two releases in one program.
#include "library.h"

#include <support/support.h>

namespace
{
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

struct two_releases : test::fixture
{
  const library* first  = &earlier_library();
  const library* second = &current_library();
  test::raw_stream producer{nullptr, nullptr};
  test::raw_stream consumer{nullptr, nullptr};

  two_releases()
  {
    producer = test::make_stream();
    consumer = test::make_stream();
  }

  ~two_releases()
  {
    first->trim();
    second->trim();
  }

  //! The first listener's release makes the tracer of the whole process. So a test runs in two children, with either
  //! release as `first`. True in the parent.
  [[nodiscard]] bool ran_in_both_orders()
  {
    const int child = test::child_number(2);
    if (child == 1)
    {
      std::swap(first, second);
    }
    return child < 0;
  }
};
} // namespace

TEST_CASE("The earlier library is built on the earlier release", "[releases]")
{
  CHECK(earlier_library().version() < current_library().version());
}

TEST_CASE_METHOD(two_releases, "Each release's listeners receive the calls of both", "[releases]")
{
  if (ran_in_both_orders())
  {
    return;
  }
  std::vector<std::string> lines;
  std::vector<std::string> lines_of_second;
  const auto listener           = first->listen(lines);
  const auto listener_of_second = second->listen(lines_of_second);
  const auto event              = test::make_event();
  int record_id                 = 0;
  int graph_id                  = 0;
  for (const auto& [caller, other] : {std::pair{first, second}, std::pair{second, first}})
  {
    lines.clear();
    lines_of_second.clear();
    caller->record(producer.get(), event.get(), "a label too long to be stored in place");
    other->wait(consumer.get(), event.get());
    caller->time_region(producer.get(), "solve");
    caller->submit_graph(producer.get(), "stages");

    CHECK(lines == lines_of_second);
    REQUIRE(lines.size() == 7);
    const std::string record = "record " + std::to_string(++record_id);
    const std::string graph  = "graph " + std::to_string(++graph_id);
    CHECK(lines[0] == record + " \"a label too long to be stored in place\" on stream 1 of device 0");
    CHECK(lines[1] == "stream 2 of device 0 waits for " + record);
    CHECK_THAT(lines[2], StartsWith("region \"solve\" on stream 1 of device 0"));
    CHECK(lines[3] == "create " + graph + " \"stages\" on device 0");
    CHECK_THAT(lines[4], StartsWith("add empty node") && EndsWith(graph + " as a root"));
    CHECK(lines[5] == "instantiate " + graph + " on device 0");
    CHECK(lines[6] == "submit " + graph + " \"stages\" to stream 1 of device 0");
  }
  CHECK(test::finishes(producer.get()));
}

// The tracer keeps some of the events that it is asked to place. The fixture checks that it destroys them.
TEST_CASE_METHOD(two_releases, "The GPU times of both releases lie on one axis", "[releases]")
{
  if (ran_in_both_orders())
  {
    return;
  }
  std::vector<std::string> lines;
  const auto makes_the_tracer = first->listen(lines);
  const auto times_so_far     = GENERATE(false, true) ? first->record_times() : second->record_times();
  const auto event            = test::make_event();
  // Far enough apart to be kept, and on the simulated driver more than the tracer keeps at once.
  const int rounds = test::on_simulated_driver() ? 40 : 1;
  const auto pause = [&] {
    test::on_simulated_driver() ? test::simulation().advance_clock(300'000'000)
                                : test::spin(producer.get(), std::chrono::milliseconds{300});
  };
  for (int round = 0; round < rounds; ++round)
  {
    for (const library* caller : {second, first})
    {
      caller->time_region(producer.get(), "region");
      pause();
      caller->record(producer.get(), event.get(), "record");
      static_cast<void>(times_so_far());
      pause();
    }
  }
  const std::vector<stamp> times = times_so_far();
  REQUIRE(times.size() == 4 * static_cast<std::size_t>(rounds));
  CHECK(times[0].base != 0);
  for (std::size_t index = 1; index < times.size(); ++index)
  {
    CHECK(times[index].base == times[0].base);
    CHECK(times[index].nanoseconds - times[index - 1].nanoseconds > 250'000'000);
  }
  CHECK(test::finishes(producer.get()));
}

TEST_CASE_METHOD(two_releases, "The pools of both releases order work, on many threads and in a capture", "[releases]")
{
  for (const library* caller : {first, second})
  {
    test::gate gate{producer.get()};
    CHECK(caller->join(consumer.get(), producer.get()) == 1);
    CHECK(test::is_held(consumer.get()));
    gate.open();
    CHECK(test::finishes(consumer.get()));
  }
  test::on_threads(4, [&](int /*index*/) {
    for (int round = 0; round < 100; ++round)
    {
      (round % 2 == 0 ? first : second)->join(consumer.get(), producer.get());
    }
  });
  CHECK(test::finishes(consumer.get()));
  first->trim();
  second->trim();

  test::capture capture{producer.get()};
  CHECK(first->join(consumer.get(), producer.get()) == 0);
  CHECK(second->join(producer.get(), consumer.get()) == 0);
  CHECK(capture.end());
}

TEST_CASE_METHOD(two_releases, "Each release measures a body that uses the other", "[releases]")
{
  if (ran_in_both_orders())
  {
    return;
  }
  test::load_kernels(producer.get());
  std::vector<std::string> lines;
  const auto listener = first->listen(lines);
  for (const auto& [caller, other] : {std::pair{first, second}, std::pair{second, first}})
  {
    lines.clear();
    std::size_t runs = 0;
    const auto body  = [&, used = other](cudaStream_t stream) {
      ++runs;
      test::spin(stream, std::chrono::microseconds{20});
      used->join(consumer.get(), stream);
    };
    CHECK(caller->measure(producer.get(), body, 10) == 10);
    CHECK(lines.size() == 2 * runs);
    CHECK(test::finishes(consumer.get()));
  }
}

TEST_CASE_METHOD(two_releases, "Each release catches the other's event_error", "[releases]")
{
  CHECK(first->status_thrown_by([&] { second->wait(consumer.get(), nullptr); }) == cudaErrorInvalidResourceHandle);
  CHECK(second->status_thrown_by([&] { first->wait(consumer.get(), nullptr); }) == cudaErrorInvalidResourceHandle);
}
