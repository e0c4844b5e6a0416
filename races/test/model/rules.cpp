// What the property test leaves out: allocations, doubts, counters and the caps.

#include "two_streams.h"

#include <catch2/generators/catch_generators.hpp>

#include <stdexcept>

namespace races::test
{
namespace
{

TEST_CASE_METHOD(two_streams, "A finding gives the common bytes, and is counted for each pair of sites")
{
  for (int repeat = 0; repeat < 3; ++repeat)
  {
    site = 0;
    touch(1, access_kind::write);
    touch(2, access_kind::read, {buffer.end - 3, buffer.end + 9});
    synchronize(1);
    synchronize(2);
  }
  CHECK(only_finding().type == hazard::read_after_write);
  CHECK(only_finding().address == buffer.end - 3);
  CHECK(only_finding().bytes == 3);
  CHECK(model.findings().front().count == 3);
}

TEST_CASE_METHOD(two_streams, "Stream-ordered memory is used before its allocation")
{
  on_memory(operation_kind::allocate, 1);
  touch(2, access_kind::read);
  CHECK(only_finding().type == hazard::use_before_allocation);
}

TEST_CASE_METHOD(two_streams, "Use after a free is a finding even in the stream of the free")
{
  on_memory(operation_kind::allocate, 1);
  on_memory(operation_kind::free, 1);
  touch(1, access_kind::read);
  CHECK(only_finding().type == hazard::use_after_free);
}

TEST_CASE_METHOD(two_streams, "A use that races with a free is found although the memory has been reused by then")
{
  on_memory(operation_kind::allocate, 1);
  synchronize(1);
  const id reader = launch(2);
  on_memory(operation_kind::free, 1);
  on_memory(operation_kind::allocate, 1);
  touch(1, access_kind::write);
  finish(reader, {{access_kind::read, buffer, nullptr}});
  CHECK(only_finding().type == hazard::use_after_free);
  CHECK(only_finding().bytes == buffer.size());
}

TEST_CASE_METHOD(two_streams, "Memory that is allocated again starts afresh, however late the footprints come")
{
  std::vector<id> kernels;
  for (const id stream : {1, 2, 1})
  {
    on_memory(operation_kind::allocate, stream);
    kernels.push_back(launch(stream));
    on_memory(operation_kind::free, stream);
  }
  for (const id kernel : kernels)
  {
    finish(kernel, {{access_kind::write, buffer, nullptr}});
  }
  CHECK(model.in_flight() == 0);
  CHECK(model.findings().empty());
}

TEST_CASE_METHOD(two_streams, "A race is found in memory that has been allocated again since, or counted if too often")
{
  on_memory(operation_kind::allocate, host_stream, memory_kind::device);
  const id allocation_site = site;
  const id kernels[]       = {launch(1), launch(2)};
  const int allocations    = GENERATE(10, 5000);
  for (int repeat = 0; repeat < allocations; ++repeat)
  {
    on_memory(operation_kind::allocate, host_stream, memory_kind::device);
  }
  for (const id kernel : kernels)
  {
    finish(kernel, {{access_kind::write, buffer, nullptr}});
  }
  CHECK((allocations == 10 ? only_finding().memory->site == allocation_site
                           : model.counts().unchecked.at("allocation_history") == 1));
}

TEST_CASE_METHOD(two_streams, "A store to some part of a tensor is certain only against an access to all of it")
{
  touch(1, access_kind::inferred_write, buffer, store_inference::some_part);
  SECTION("all")
  {
    touch(2, access_kind::read);
    CHECK(only_finding().reservation == doubt::none);
  }
  SECTION("a part")
  {
    touch(2, access_kind::read, {buffer.begin, buffer.end - 1});
    CHECK(only_finding().reservation == doubt::inferred_store);
  }
  SECTION("another such store")
  {
    touch(2, access_kind::inferred_write, buffer, store_inference::some_part);
    CHECK(only_finding().reservation == doubt::inferred_store);
  }
}

TEST_CASE_METHOD(two_streams, "Kernels that share a flag give only a possible race")
{
  finish(launch(1), {{access_kind::write, buffer, nullptr}, {access_kind::atomic_write, other_buffer, nullptr}});
  touch(1, access_kind::atomic_write, other_buffer);
  finish(launch(2), {{access_kind::read, buffer, nullptr}, {access_kind::atomic_read, other_buffer, nullptr}});
  CHECK(only_finding().reservation == doubt::kernel_flags);
}

TEST_CASE_METHOD(two_streams, "A gate that opens for no reason that we saw casts doubt only on earlier work")
{
  touch(1, access_kind::write);
  on_word(operation_kind::gate, 2, 1);
  touch(2, access_kind::read);
  synchronize(2);
  CHECK(only_finding().reservation == doubt::unseen_order);
  CHECK(model.counts().unchecked.at("unseen_order") == 1);

  touch(1, access_kind::write, other_buffer);
  touch(2, access_kind::read, other_buffer);
  CHECK(model.findings().at(1).example.reservation == doubt::none);
}

TEST_CASE_METHOD(two_streams, "A wait for a counter follows the first write that reaches it")
{
  touch(1, access_kind::write);
  on_word(operation_kind::write_value, 1, 1);
  touch(1, access_kind::write, other_buffer);
  on_word(operation_kind::write_value, 1, 2);
  on_word(operation_kind::gate, 2, 1);
  touch(2, access_kind::read);
  touch(2, access_kind::read, other_buffer);
  CHECK(only_finding().address == other_buffer.begin);
}

TEST_CASE_METHOD(two_streams, "A flag that is used again is not opened by its old write")
{
  for (int repeat = 0; repeat < 3; ++repeat)
  {
    on_word(operation_kind::gate, 2, 1);
    touch(2, access_kind::read);
    touch(1, access_kind::write);
    on_word(operation_kind::write_value, 1, 1);
    synchronize(2);
  }
  CHECK(model.in_flight() == 0);
  CHECK(model.findings().empty());
}

TEST_CASE_METHOD(two_streams, "A wait that is one step behind does not follow this step's write")
{
  allocate_word(GENERATE(memory_kind::device, memory_kind::pinned));
  on_word(operation_kind::write_value, 1, 1);
  synchronize(1);
  touch(1, access_kind::write);
  on_word(operation_kind::write_value, 1, 2);
  on_word(operation_kind::gate, 2, 1);
  touch(2, access_kind::read);
  CHECK(only_finding().reservation == doubt::none);
}

TEST_CASE_METHOD(two_streams, "A flag in device memory opens a second wait at once, unless a kernel has reset it")
{
  const bool resets = GENERATE(false, true);
  allocate_word(memory_kind::device);
  on_word(operation_kind::write_value, 1, 1);
  const id between = launch(1);
  synchronize(1);
  on_word(operation_kind::gate, 2, 1);
  touch(2, access_kind::read);
  touch(1, access_kind::write);
  on_word(operation_kind::write_value, 1, 1);
  finish(between, {{access_kind::write, resets ? word : other_buffer, nullptr}});
  CHECK(model.in_flight() == 0);
  CHECK(model.findings().size() == (resets ? 0 : 1));
}

TEST_CASE_METHOD(two_streams,
                 "A flag casts doubt only if the host has read that word before it issued the second access")
{
  const bool is_late         = GENERATE(false, true);
  const std::uint64_t offset = GENERATE(0, 4);
  const bool reads_before    = GENERATE(false, true);
  const footprint sets_flag  = {{access_kind::write, word, nullptr}};
  const byte_range read_by_host{word.begin + offset, word.end + offset};
  allocate_word(memory_kind::pinned);
  touch(1, access_kind::write);
  const id setter = launch_with_flag(1);
  if (!is_late)
  {
    finish(setter, sets_flag);
  }
  if (reads_before)
  {
    on_range(operation_kind::host_read, read_by_host);
  }
  const id reader = launch(2);
  on_range(operation_kind::host_read, word);
  finish(reader, {{access_kind::read, buffer, nullptr}});
  if (is_late)
  {
    finish(setter, sets_flag);
  }
  CHECK(only_finding().reservation == (reads_before && offset == 0 ? doubt::unseen_order : doubt::none));
}

TEST_CASE_METHOD(two_streams, "A flag that is not watched casts doubt on later work only")
{
  allocate_word(memory_kind::pinned);
  touch(1, access_kind::write);
  const id earlier = launch(2);
  touch(1, access_kind::write, word);
  finish(earlier, {{access_kind::read, buffer, nullptr}});
  CHECK(only_finding().reservation == doubt::none);
  touch(2, access_kind::read);
  CHECK(model.findings().at(1).example.reservation == doubt::unseen_order);
}

TEST_CASE_METHOD(two_streams, "A reuse orders its own bytes and no others, however late the footprints come")
{
  const bool is_late   = GENERATE(false, true);
  const footprint read = {{access_kind::read, buffer, nullptr}};
  const id reader      = launch(1);
  if (!is_late)
  {
    finish(reader, read);
  }
  model.apply({operation_kind::record, 1, 5});
  on_range(operation_kind::reuse, {buffer.begin, buffer.end - 16}, 5);
  on_range(operation_kind::reuse, buffer, 5, 2); // It is for the work of another stream.
  touch(2, access_kind::write);
  if (is_late)
  {
    finish(reader, read);
  }
  CHECK(only_finding().address == buffer.end - 16);
  CHECK(only_finding().bytes == 16);
}

TEST_CASE_METHOD(two_streams, "A reuse orders nothing that was issued before it")
{
  touch(1, access_kind::read);
  model.apply({operation_kind::record, 1, 5});
  const id writer = launch(2);
  on_range(operation_kind::reuse, buffer, 5);
  finish(writer, {{access_kind::write, buffer, nullptr}});
  CHECK(only_finding().bytes == buffer.size());
}

TEST_CASE_METHOD(two_streams, "Only kernels whose footprints were read count as checked")
{
  touch(1, access_kind::read);
  model.apply({operation_kind::work, 1});
  operation lost{operation_kind::footprint, 0, launch(1)};
  lost.value = 1;
  model.apply(lost);
  CHECK(model.counts().kernels == 1);
}

TEST_CASE("Work that the host has waited for counts against no cap")
{
  two_streams program{{1U << 20U, 64, 4}};
  for (std::uint64_t step = 0; step < 20'000; ++step)
  {
    program.touch(1 + (step % 2), access_kind::write, {step * 8, (step * 8) + 4});
    step % 7 == 0 ? program.synchronize(1 + (step % 2)) : void();
  }
  CHECK(program.model.counts().unchecked.empty());
}

TEST_CASE("At a cap, the checker says that it forgot, and goes on")
{
  two_streams program{{1U << 16U, 64, 4}};
  const char* cap = "history";
  SECTION("shadow memory")
  {
    for (std::uint64_t step = 0; step < 2000; ++step)
    {
      program.touch(1, access_kind::write, {step * 8, (step * 8) + 4});
    }
  }
  SECTION("footprints that never come")
  {
    cap = "operation_limit";
    for (int step = 0; step < 65; ++step)
    {
      program.launch(1);
    }
  }
  SECTION("streams")
  {
    cap = "stream_limit";
    for (id stream = 3; stream < 8; ++stream)
    {
      program.model.apply({operation_kind::create_stream, stream});
      program.touch(stream, access_kind::read, other_buffer);
    }
  }
  CHECK(program.model.counts().unchecked.at(cap) >= 1);
  program.touch(1, access_kind::write);
  program.touch(2, access_kind::write);
  CHECK(program.only_finding().type == hazard::write_after_write);
}

TEST_CASE_METHOD(two_streams, "Operations that make no sense are refused")
{
  CHECK_THROWS_AS(launch(9), std::invalid_argument);
  CHECK_THROWS_AS(model.apply({operation_kind::create_stream, 1}), std::invalid_argument);
  CHECK_THROWS_AS(model.apply({operation_kind::end_graph, 1}), std::invalid_argument);
  model.apply({operation_kind::begin_graph, 1});
  operation node{operation_kind::graph_node, 1};
  node.after = {0};
  CHECK_THROWS_AS(model.apply(node), std::invalid_argument);
}

} // namespace
} // namespace races::test
