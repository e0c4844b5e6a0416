// A model with two streams, and short ways to give it operations.

#pragma once

#include "../../model/checker.h"

#include <catch2/catch_test_macros.hpp>

namespace races::test
{

constexpr byte_range buffer{0x10000, 0x10100};
constexpr byte_range other_buffer{0x20000, 0x20100};
constexpr byte_range word{8, 12};

struct two_streams
{
  checker model;
  id site = 0;

  explicit two_streams(memory_caps caps = {})
      : model(caps)
  {
    model.apply({operation_kind::create_stream, 1});
    model.apply({operation_kind::create_stream, 2});
  }

  id launch(id stream, std::uint64_t traits = 0)
  {
    ++site;
    operation op{operation_kind::work, stream, site, site};
    op.traits = traits;
    model.apply(op);
    return site;
  }

  void finish(id kernel, footprint accesses, store_inference inference = {})
  {
    operation op{operation_kind::footprint, 0, kernel};
    op.accesses  = std::move(accesses);
    op.inference = inference;
    model.apply(op);
  }

  void touch(id stream, access_kind kind, byte_range range = buffer, store_inference inference = {})
  {
    finish(launch(stream), {{kind, range, nullptr}}, inference);
  }

  void on_memory(operation_kind kind, id stream, memory_kind memory = memory_kind::stream_ordered)
  {
    operation op{kind, stream, 0, ++site};
    op.address = buffer.begin;
    op.value   = buffer.size();
    op.memory  = memory;
    model.apply(op);
  }

  void on_word(operation_kind kind, id stream, std::uint64_t value)
  {
    operation op{kind, stream, ++site};
    op.address   = word.begin;
    op.value     = value;
    op.condition = gate_condition::at_least_32;
    model.apply(op);
  }

  void on_range(operation_kind kind, byte_range range, id event = 0, id stream = 0)
  {
    operation op{kind, stream, event};
    op.address = range.begin;
    op.value   = range.size();
    model.apply(op);
  }

  void allocate_word(memory_kind memory)
  {
    operation op{operation_kind::allocate};
    op.address = word.begin;
    op.value   = 64;
    op.memory  = memory;
    model.apply(op);
  }

  // A kernel that is given the word's memory, whose reads by the host are told.
  id launch_with_flag(id stream)
  {
    ++site;
    operation op{operation_kind::work, stream, site, site};
    op.accesses = {{access_kind::read, {word.begin, word.begin + 64}, nullptr}};
    model.apply(op);
    return site;
  }

  void synchronize(id stream)
  {
    model.apply({operation_kind::record, stream, 1});
    model.apply({operation_kind::host_wait, 0, 1});
  }

  [[nodiscard]] const conflict& only_finding() const
  {
    REQUIRE(model.findings().size() == 1);
    return model.findings().front().example;
  }
};

} // namespace races::test
