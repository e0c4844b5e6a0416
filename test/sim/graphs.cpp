// Graphs. A launch queues the nodes on the stream one after another, which is one of the orders that CUDA allows.
#include "entry.h"

#include <set>

namespace sim
{
namespace
{
std::shared_ptr<graph> find_graph(CUgraph handle)
{
  return find<graph>(handle, CUDA_ERROR_INVALID_VALUE);
}

std::shared_ptr<node> find_node(CUgraphNode handle)
{
  return find<node>(handle, CUDA_ERROR_INVALID_VALUE);
}

std::function<void(stream&)> launch_all(const graph& g)
{
  std::vector<std::function<void(stream&)>> steps;
  for (const auto& n : g.nodes)
  {
    if (n->launch)
    {
      steps.push_back(n->launch);
    }
  }
  return [steps](stream& s) {
    for (const auto& step : steps)
    {
      step(s);
    }
  };
}

void embed(graph& parent, node& at, const graph& child);

std::shared_ptr<graph> clone(const graph& original) // NOLINT(misc-no-recursion)
{
  auto copy = make<graph>();
  std::map<const node*, node*> twin;
  for (const auto& n : original.nodes)
  {
    std::vector<node*> after;
    for (const node* earlier : n->after)
    {
      after.push_back(twin.at(earlier));
    }
    node& added   = add_node(*copy, after, n->type, n->launch);
    added.subject = n->subject;
    twin[n.get()] = &added;
    if (n->type == CU_GRAPH_NODE_TYPE_GRAPH)
    {
      embed(*copy, added, *find<graph>(n->subject));
    }
  }
  return copy;
}

void embed(graph& parent, node& at, const graph& child) // NOLINT(misc-no-recursion)
{
  const auto& copy = parent.children.emplace_back(clone(child));
  copy->embedded   = true;
  at.subject       = copy->handle;
}

//! Answers a call that gives a count, or fills an array of that size.
template <class Nodes>
void list_nodes(const Nodes& nodes, CUgraphNode* out, std::size_t* count)
{
  for (std::size_t i = 0; out != nullptr && i < *count; ++i)
  {
    out[i] = i < nodes.size() ? static_cast<CUgraphNode>(nodes[i]->handle) : nullptr;
  }
  *count = out == nullptr ? nodes.size() : std::min(*count, nodes.size());
}

void serve_adding()
{
  using nodes = const CUgraphNode*;
  serve("cuGraphAddEmptyNode", [](CUgraphNode* out, CUgraph g, nodes after, std::size_t count) {
    add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_EMPTY, nullptr);
  });
  serve("cuGraphAddEventRecordNode", [](CUgraphNode* out, CUgraph g, nodes after, std::size_t count, CUevent e) {
    add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_EVENT_RECORD, record_action(e)).subject = e;
  });
  serve("cuGraphAddEventWaitNode", [](CUgraphNode* out, CUgraph g, nodes after, std::size_t count, CUevent e) {
    add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_WAIT_EVENT, wait_action(e)).subject = e;
  });
  serve("cuGraphAddChildGraphNode", [](CUgraphNode* out, CUgraph g, nodes after, std::size_t count, CUgraph child) {
    require(g != child);
    const auto inner = find_graph(child);
    embed(*find_graph(g), add_node(out, g, after, count, CU_GRAPH_NODE_TYPE_GRAPH, launch_all(*inner)), *inner);
  });
}

template <class Handle>
void give_subject(Handle* out, CUgraphNode handle, CUgraphNodeType type)
{
  const auto n = find_node(handle);
  require(n->type == type);
  *out = static_cast<Handle>(n->subject);
}

void serve_inspection()
{
  serve("cuGraphGetNodes",
        [](CUgraph g, CUgraphNode* out, std::size_t* count) { list_nodes(find_graph(g)->nodes, out, count); });
  serve("cuGraphGetEdges", [](CUgraph g, CUgraphNode* from, CUgraphNode* to, std::size_t* count) {
    std::vector<node*> sources;
    std::vector<node*> targets;
    for (const auto& n : find_graph(g)->nodes)
    {
      sources.insert(sources.end(), n->after.begin(), n->after.end());
      targets.resize(sources.size(), n.get());
    }
    list_nodes(sources, from, count);
    list_nodes(targets, to, count);
  });
  serve("cuGraphNodeGetDependencies",
        [](CUgraphNode n, CUgraphNode* out, std::size_t* count) { list_nodes(find_node(n)->after, out, count); });
  serve("cuGraphNodeGetType", [](CUgraphNode n, CUgraphNodeType* type) { *type = find_node(n)->type; });
  serve("cuGraphChildGraphNodeGetGraph",
        [](CUgraphNode n, CUgraph* out) { give_subject(out, n, CU_GRAPH_NODE_TYPE_GRAPH); });
  serve("cuGraphEventRecordNodeGetEvent",
        [](CUgraphNode n, CUevent* out) { give_subject(out, n, CU_GRAPH_NODE_TYPE_EVENT_RECORD); });
  serve("cuGraphEventWaitNodeGetEvent",
        [](CUgraphNode n, CUevent* out) { give_subject(out, n, CU_GRAPH_NODE_TYPE_WAIT_EVENT); });
}
} // namespace

node& add_node(graph& g, std::vector<node*> after, CUgraphNodeType type, std::function<void(stream&)> launch)
{
  node& added  = *g.nodes.emplace_back(make<node>());
  added.type   = type;
  added.parent = &g;
  added.after  = std::move(after);
  added.launch = std::move(launch);
  return added;
}

node& add_node(CUgraphNode* out,
               CUgraph to,
               const CUgraphNode* after,
               std::size_t count,
               CUgraphNodeType type,
               std::function<void(stream&)> launch)
{
  const auto g = find_graph(to);
  std::vector<node*> earlier;
  std::set<node*> seen;
  for (std::size_t i = 0; i < count; ++i)
  {
    const auto n = find_node(after[i]);
    require(n->parent == g.get() && seen.insert(n.get()).second);
    earlier.push_back(n.get());
  }
  node& added = add_node(*g, earlier, type, std::move(launch));
  give(out, added);
  return added;
}

void destroy_graph(graph& g) // NOLINT(misc-no-recursion)
{
  for (const auto& child : g.children)
  {
    destroy_graph(*child);
  }
  for (const auto& n : g.nodes)
  {
    destroy(*n);
  }
  destroy(g);
}

void serve_graphs()
{
  serve_adding();
  serve_inspection();
  serve("cuGraphCreate", [](CUgraph* out, unsigned) { give(out, *make<graph>()); });
  serve("cuGraphClone", [](CUgraph* out, CUgraph original) { give(out, *clone(*find_graph(original))); });
  serve("cuGraphDestroy", [](CUgraph g) { destroy_graph(*find_graph(g)); });
  serve("cuGraphInstantiateWithFlags", [](CUgraphExec* out, CUgraph g, unsigned long long) {
    auto launch     = launch_all(*find_graph(g));
    const auto exec = make_in_current_context<graph_exec>();
    exec->launch    = std::move(launch);
    give(out, *exec);
  });
  serve("cuGraphExecDestroy", [](CUgraphExec exec) { destroy(*find<graph_exec>(exec, CUDA_ERROR_INVALID_VALUE)); });
  serve("cuGraphLaunch", [](CUgraphExec handle, CUstream on) {
    const auto exec = find<graph_exec>(handle, CUDA_ERROR_INVALID_VALUE);
    const auto s    = stream_for_work(on);
    forbid_in_capture(*s);
    take_place(*s, CU_GRAPH_NODE_TYPE_GRAPH, [&](stream& target) {
      task after_previous_launch;
      after_previous_launch.after       = {exec->last};
      after_previous_launch.duration_ns = launch_ns;
      enqueue(target, std::move(after_previous_launch));
      exec->launch(target);
      exec->last = target.last;
    });
  });
}
} // namespace sim
