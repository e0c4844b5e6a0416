// How streams, events, contexts and graph launches order the operations that are issued to them.

#pragma once

#include "dependency_graph.h"

#include <set>
#include <unordered_map>

namespace races
{

// How far a programmatic dependent launch can overlap the kernels before it. Its grid wait waits for all of them, as
// measured with driver 580, even if one in between never waits.
struct launch_overlap
{
  node_ptr start; // What it follows from its start.
  std::vector<node_ptr> later_starts{}; // The same for the kernels of a chain that have not waited, the oldest first.
  bool is_required = false; // An edge or an event makes the next kernel a dependent one.
  node_ptr before_latest{}; // The work before the latest kernel, if that has not waited for it.
};

// A point in a stream.
struct stream_end
{
  node_ptr last; // What its next operation follows.
  std::optional<launch_overlap> overlap{}; // If that point is directly after a kernel.
};

struct stream_state : stream_end
{
  id context = 0;
  stream_kind type{};
  id name = 0;
  std::shared_ptr<const std::vector<wait_note>> waits;

  id graph_launch           = 0;
  id launch_site            = 0;
  std::uint64_t launch_tick = 0;
  std::vector<stream_end> graph_ends; // During a launch: what came before it, then the end of each finished node.
  bool in_graph_node = false;
};

// Its functions throw std::invalid_argument for a stream or a graph node that does not exist.
class streams
{
public:
  explicit streams(dependency_graph& graph)
      : graph_(graph)
  {}

  void create(const operation& op);
  void destroy(id stream);
  stream_state& at(id stream);

  [[nodiscard]] bool exists(id stream) const
  {
    return streams_.count(stream) != 0;
  }

  // The stream, ordered with the legacy stream as for a new operation.
  stream_state& issue_to(id stream);

  // Whether the stream's next operation will follow that place, apart from what the host knows.
  [[nodiscard]] bool next_follows(id stream, position place) const;

  // For a kernel that is about to be appended. Returns the held node of its part before the grid wait, if it has one.
  node_ptr begin_kernel(stream_state& state, std::uint64_t traits);

  void record(const operation& op);
  void record_context(const operation& op);
  void copy_event(id to, id from);
  void join_event(id to, id from);
  void destroy_event(id event);
  void wait(const operation& op);
  void context_wait(const operation& op);

  // Null if the event has no record.
  [[nodiscard]] node_ptr recorded(id event) const;

  // 0 if the event has no record, or one of no stream.
  [[nodiscard]] id stream_of(id event) const;

  void begin_graph(const operation& op, id launch);
  void begin_graph_node(const operation& op);
  void add_programmatic_edges(const operation& op);
  void end_graph(id stream);

private:
  struct context_state
  {
    id legacy = 0;
    node_ptr start; // For streams that are yet to be created.
    node_ptr destroyed; // The work of streams that are gone.
    node_ptr destroyed_blocking;
    std::set<id> ahead_of_legacy; // Blocking streams with work that the legacy stream does not follow yet.
  };

  struct event_state
  {
    node_ptr after;
    id stream = 0;
    id site   = 0;
    std::optional<launch_overlap> overlap{}; // Of a programmatic event.
  };

  void follow(stream_state& state, const node_ptr& earlier);
  void follow_programmatically(stream_state& state, const stream_end& earlier);
  stream_state& end_graph_node(id stream);

  dependency_graph& graph_;
  std::unordered_map<id, stream_state> streams_;
  std::unordered_map<id, context_state> contexts_;
  std::unordered_map<id, event_state> events_;
};

} // namespace races
