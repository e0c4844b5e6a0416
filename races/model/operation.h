// What the model is told about a program. Logs store these enumerators by number, so new ones go before `count`.

#pragma once

#include "access.h"

#include <string>

namespace races
{

// Streams, events, contexts, gates, kernels, names and call sites are numbers of the collector's choosing; 0 is none.
using id = std::uint64_t;

// As a stream, the host. All of its threads count as one.
constexpr id host_stream = 0;

// Each comment lists the fields of `operation` that are used. Every kind may have a `site`.
enum class operation_kind
{
  define_name, // name, text
  create_stream, // stream, context, stream_type, name
  name_stream, // stream, name
  destroy_stream, // stream
  work, // stream, work_type, name, range, traits, and either accesses and inference, or an object whose footprint
  // follows. With an object, the accesses are the host's memory whose use by the host will be told. A memset of zeros
  // has value 1
  footprint, // object, accesses, inference, traits; value 1 if it was lost
  record, // object (an event), stream; value 1 for a programmatic event of the latest kernel
  record_context, // object, context (0 for all)
  copy_event, // object takes the record of the event in value
  destroy_event, // object
  wait, // stream, object
  context_wait, // context, object
  host_wait, // object: the host knows that this event has completed
  gate, // stream, object, condition, address, value: the stream waits for a value, or for a release
  write_value, // stream, address, value
  release, // object: the host opened this gate
  unseen_wait, // stream: it waits for something that the model is not told of
  unseen_signal, // stream: its progress becomes known in a way that the model is not told of
  begin_graph, // stream
  graph_node, // stream, after: up to the next node, the stream's operations follow only these earlier nodes
  end_graph, // stream
  allocate, // address, value (the size), memory, and a stream if it is ordered by one
  free, // address, stream: for memory that the driver does not wait for
  watched_transfer, // A pinned transfer is watched for host accesses.
  unchecked, // name (the reason), value (how many). If it concerns one launch's own accesses, that is the object
  // whose footprint follows, or with a stream the latest work
  join_event, // object also follows the record of the event in value
  reuse, // address, value (the size), object, stream: a library hands out these bytes again once the event has
         // completed, so later accesses to them follow it. With a stream, they follow only that stream's work
  host_read, // address, value (the size): the host may have read a flag that a kernel sets
  host_unwatched, // address, value (the size): the host may do anything to these bytes until the next launch
  early_footprint, // object, accesses: what a kernel touched before its grid wait. It comes before the footprint
  early_line, // object, accesses, site: the line of the kernel that made early accesses within these bounds
  programmatic_edges, // stream, after: the latest graph node follows these nodes only from its grid wait on
  allocate_block, // address, value (the size), requested, memory, name (the caching allocator, or a constant
  // variable), and the stream in which it is handed out again, if there is one
  free_block, // address; value 1 if the block's stream is a default stream, or the current one
  stale_block, // address, value (the size), memory, name, free_site: the next work captured this, and it was freed
  begin_test, // object: the number of the test that issues what follows; value 1 if that work is the test's own, and
  // 0 if later tests may use it
  count
};

enum class stream_kind
{
  non_blocking,
  blocking,
  legacy,
  count
};

enum class work_kind
{
  kernel,
  copy,
  memset,
  allocation,
  free,
  host,
  host_change, // Noticed later, so its site is not that of the access.
  host_free,
  block_free, // Of a caching allocator's block, or of memory that a graph has captured.
  count
};

enum class memory_kind
{
  device,
  pinned,
  managed,
  stream_ordered,
  constant,
  count
};

enum class gate_condition
{
  released,
  at_least_32, // These two compare cyclically.
  at_least_64,
  equal,
  any_bit_set,
  any_bit_clear, // The bits of the value are ignored.
  count
};

constexpr bool satisfies(std::uint64_t word, gate_condition condition, std::uint64_t value)
{
  switch (condition)
  {
    case gate_condition::at_least_32:
      return static_cast<std::int32_t>(word - value) >= 0;
    case gate_condition::at_least_64:
      return static_cast<std::int64_t>(word - value) >= 0;
    case gate_condition::equal:
      return word == value;
    case gate_condition::any_bit_set:
      return (word & value) != 0;
    case gate_condition::any_bit_clear:
      return ~(word | value) != 0;
    default:
      return false;
  }
}

// What is certain of a kernel's inferred writes.
enum class store_inference
{
  maybe,
  some_part,
  all,
  count
};

// What is known of a kernel's launch and of its code. Logs store these bits.
enum trait : std::uint16_t
{
  is_dependent       = 1, // It was launched so that it may overlap the kernel before it.
  has_early_part     = 2, // It may access memory before its grid wait.
  never_waits        = 4,
  triggers           = 8, // It lets its dependent kernels begin before it ends.
  triggers_early     = 16, // It does so before its own grid wait.
  may_poll           = 32, // It has volatile loads, or atomic operations whose results it uses.
  system_stores      = 64, // It has made a volatile store, or an atomic operation of system scope.
  system_fence       = 128,
  may_skip_wait      = 256, // It has an early part only if it takes a path without its grid wait.
  spins              = 512, // It polls in a loop.
  stores_after_fence = 1024,
  is_remembered      = 2048 // It runs unmarked, and its footprint comes from earlier launches.
};

struct operation
{
  operation_kind kind     = operation_kind::count;
  id stream               = 0;
  id object               = 0;
  id site                 = 0;
  id context              = 0;
  id name                 = 0;
  id range                = 0; // The name of the innermost NVTX range.
  std::uint64_t address   = 0;
  std::uint64_t value     = 0;
  id free_site            = 0;
  std::uint64_t requested = 0; // The bytes of a block that the program asked for.
  std::uint64_t traits    = 0;
  stream_kind stream_type{};
  work_kind work_type{};
  memory_kind memory{};
  gate_condition condition{};
  store_inference inference{};
  std::string text{};
  footprint accesses{};
  std::vector<std::uint64_t> after{};
};

// For the kinds whose value is a size.
inline byte_range range_of(const operation& op)
{
  return {op.address, op.address + op.value};
}

// Calls `visit(key, field)` for each field that a log holds as a number.
template <class Operation, class Visit>
void for_each_number(Operation& op, Visit visit)
{
  visit("stream", op.stream);
  visit("object", op.object);
  visit("site", op.site);
  visit("context", op.context);
  visit("name", op.name);
  visit("range", op.range);
  visit("address", op.address);
  visit("value", op.value);
  visit("free_site", op.free_site);
  visit("requested", op.requested);
  visit("traits", op.traits);
  visit("stream_type", op.stream_type);
  visit("work_type", op.work_type);
  visit("memory", op.memory);
  visit("condition", op.condition);
  visit("inference", op.inference);
}

constexpr std::array<const char*, static_cast<std::size_t>(operation_kind::count)> operation_names{
  "define_name",    "create_stream",
  "name_stream",    "destroy_stream",
  "work",           "footprint",
  "record",         "record_context",
  "copy_event",     "destroy_event",
  "wait",           "context_wait",
  "host_wait",      "gate",
  "write_value",    "release",
  "unseen_wait",    "unseen_signal",
  "begin_graph",    "graph_node",
  "end_graph",      "allocate",
  "free",           "watched_transfer",
  "unchecked",      "join_event",
  "reuse",          "host_read",
  "host_unwatched", "early_footprint",
  "early_line",     "programmatic_edges",
  "allocate_block", "free_block",
  "stale_block",    "begin_test"};

} // namespace races
