// What a programmatic dependent launch follows before its grid wait.

#include "two_streams.h"

#include <catch2/generators/catch_generators.hpp>

namespace races::test
{
namespace
{

struct producer_and_consumer : two_streams
{
  producer_and_consumer()
  {
    finish(launch(1, triggers), {{access_kind::write, buffer, nullptr}});
  }

  void read_early(id stream, std::uint64_t traits = is_dependent)
  {
    operation early{operation_kind::early_footprint, 0, launch(stream, traits | has_early_part)};
    early.accesses = {{access_kind::read, buffer, nullptr}};
    model.apply(early);
    finish(early.object, {});
  }
};

TEST_CASE_METHOD(producer_and_consumer, "A record or a wait between two kernels does not stand in for the grid wait")
{
  touch(2, access_kind::read, other_buffer);
  model.apply({operation_kind::record, 1, 1});
  model.apply({operation_kind::record, 2, 2});
  model.apply({operation_kind::wait, 1, 2});
  read_early(1);
  CHECK(only_finding().grid_wait == grid_wait_fault::late);
}

TEST_CASE_METHOD(producer_and_consumer, "A copy in between, or the host's wait, orders a dependent launch")
{
  if (GENERATE(false, true))
  {
    synchronize(1);
  }
  else
  {
    operation copy{operation_kind::work, 1};
    copy.work_type = work_kind::copy;
    model.apply(copy);
  }
  read_early(1);
  CHECK(model.findings().empty());
  CHECK(model.in_flight() == 0);
}

TEST_CASE_METHOD(producer_and_consumer, "A programmatic event makes the next kernel of the waiting stream dependent")
{
  operation record{operation_kind::record, 1, 1};
  record.value = GENERATE(0, 1);
  model.apply(record);
  model.apply({operation_kind::wait, 2, 1});
  read_early(2, 0);
  CHECK(model.findings().size() == record.value);
}

TEST_CASE_METHOD(producer_and_consumer, "A grid wait covers a whole chain, even if its middle kernel never waits")
{
  finish(launch(1, is_dependent | never_waits | has_early_part), {});
  finish(launch(1, is_dependent), {{access_kind::read, buffer, nullptr}});
  CHECK(model.findings().empty());
}

TEST_CASE_METHOD(producer_and_consumer, "A kernel of another stream is an ordinary race for an early access")
{
  finish(launch(2, triggers), {});
  read_early(2);
  CHECK(only_finding().grid_wait == grid_wait_fault::none);
}

TEST_CASE_METHOD(two_streams, "Programmatic edges outside a graph's launch are refused")
{
  operation edges{operation_kind::programmatic_edges, 1};
  edges.after = {0};
  CHECK_THROWS_AS(model.apply(edges), std::invalid_argument);
}

} // namespace
} // namespace races::test
