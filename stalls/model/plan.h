// A segment as a graph that can be replayed: what each call and each piece of work follows, and how long it takes.

#pragma once

#include "waits.h"

#include <array>
#include <limits>

namespace stalls
{

constexpr nanoseconds long_ago = std::numeric_limits<nanoseconds>::min() / 2;

// Work on the GPU, or else a point at which two nodes have both ended. Node 0 ended long ago.
struct node
{
  std::array<position, 2> after{};
  position engine                   = none; // What it shares with the work of other streams.
  bool is_kernel                    = false; // Or a graph.
  float share                       = 0; // How much of that it needs.
  nanoseconds latency               = long_ago; // It starts at least this long after its call,
  nanoseconds gap                   = 0; // and this long after the nodes before it.
  nanoseconds duration              = 0;
  nanoseconds duration_without_wait = 0; // If its call's wait is removed. It is negative if the work then goes too.
};

// A call. It makes its joins, waits for a node, and issues its work.
struct step
{
  position previous   = none; // Its thread's.
  position waker      = none; // The step of another thread that it slept for. Its gap then counts from that one.
  bool ends_program   = true; // Otherwise its thread only watches, and would stop when the others do.
  position place      = none;
  position awaited    = 0;
  position queued     = 0; // The launch queue has room when this node has ended.
  position first_node = 0;
  position first_work = 0;
  position end_node   = 0;
  nanoseconds gap     = 0; // The host's time before it.
  nanoseconds cost    = 0; // The host's time in it, apart from waiting.
  nanoseconds cost_without_wait = 0; // It is negative if some of the host's time around it goes too.
  nanoseconds tracing           = 0; // What was taken off these, and off its nodes, as the cost of tracing.
};

struct plan
{
  std::vector<step> steps; // One for each call.
  std::vector<node> nodes;
  std::vector<nanoseconds> recorded_ends; // Of the nodes.
  position engines = 0;
};

} // namespace stalls
