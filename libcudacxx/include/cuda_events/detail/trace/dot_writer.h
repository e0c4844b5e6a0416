// Writes who waits for whom, and each graph, in Graphviz's DOT language.

#pragma once

#include <cuda_events/detail/text/write.h>
#include <cuda_events/detail/trace/record_index.h>

#include <ostream>
#include <unordered_set>

CUDA_EVENTS_BEGIN_DETAIL

// Quoted, so that Graphviz shows it as it is. Its parser has a limit on strings, and a picture on long labels.
inline std::string dot_string(std::string_view text)
{
  constexpr std::size_t longest = 1000;
  std::string quoted            = "\"";
  for (const char each : valid_utf8(text.substr(0, longest)))
  {
    if (each == '"' || each == '\\')
    {
      quoted.append(1, '\\').append(1, each);
    }
    else if (each == '\n' || each == '&')
    {
      quoted += each == '&' ? "&amp;" : "\\n";
    }
    else
    {
      quoted += static_cast<unsigned char>(each) < 0x20 ? ' ' : each;
    }
  }
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

class dot_writer
{
public:
  explicit dot_writer(const std::vector<trace_entry>& entries)
      : records_(entries)
  {
    for (const trace_entry& entry : entries)
    {
      std::visit([&](const auto& one) { note_instance(one); }, entry);
    }
    for (const trace_entry& entry : entries)
    {
      std::visit([&](const auto& one) { take(one); }, entry);
    }
  }

  void write(std::ostream& out, std::size_t dropped) const
  {
    const auto put = [&](const std::string& text) { write_text(out, text); };
    put("digraph cuda_events {\n  graph [fontname=\"sans-serif\"];\n  edge [fontname=\"sans-serif\"];\n"
        "  node [fontname=\"sans-serif\", shape=box, style=rounded];\n");
    if (dropped != 0)
    {
      put("  label=\"entries dropped: " + std::to_string(dropped) + "\";\n");
    }
    put(declarations_);
    for (const cluster& each : clusters_)
    {
      const std::string title = graph_name(each.id) + (each.label.empty() ? "" : '\n' + each.label);
      put("  subgraph cluster_" + each.name + " {\n    label=\"\";\n    " + each.name
          + " [shape=plaintext, label=" + dot_string(title) + "];\n" + each.body + "  }\n");
    }
    for (const edge& each : edges_)
    {
      const std::string times = each.count > 1 ? (each.label.empty() ? "x" : " x") + std::to_string(each.count) : "";
      put("  " + each.ends + " [label=" + dot_string(each.label + times) + each.style + "];\n");
    }
    put("}\n");
  }

private:
  struct edge
  {
    std::string ends;
    std::string label;
    const char* style;
    std::size_t count;
  };

  struct cluster
  {
    std::string name;
    std::uint64_t id;
    std::string label;
    std::string body;
    std::unordered_map<cudaGraphNode_t, std::string> nodes;
  };

  // Kokkos gives each instance with a stream a number of its own, by which a fence finds that stream.
  template <class Entry>
  void note_instance([[maybe_unused]] const Entry& entry)
  {
    if constexpr (std::is_same_v<Entry, record_entry> || std::is_same_v<Entry, wait_entry>
                  || std::is_same_v<Entry, graph_submit_entry>)
    {
      if (const instance_id instance{entry.device}; entry.stream != nullptr && instance.is_unmistakable())
      {
        instance_streams_.try_emplace(instance.as_fenced(), wait_entry{entry.device, entry.stream, entry.stream_id});
      }
    }
  }

  void take(const record_entry& record)
  {
    stream_node(record);
  }

  void take(const region_entry& region)
  {
    stream_node(region);
  }

  void take(const wait_entry& wait)
  {
    if (is_fence(wait))
    {
      const std::string from = fenced_node(wait);
      connect(from + " -> " + stream_node(wait), fence_title(wait), ", style=bold");
      return;
    }
    const auto record      = records_.position_of(wait);
    const std::string from = record ? records_.visit(*record, lane_finder{this}) : unbound(wait);
    std::string label      = records_.label_of(wait);
    const char* style      = "";
    if (wait.captured) // It orders nodes of a graph, and not the streams.
    {
      label += label.empty() ? "captured" : ", captured";
      style = ", style=dashed";
    }
    const std::string to = wait.asynchronous ? declare("callbacks", "callbacks", ", shape=ellipse") : stream_node(wait);
    connect(from + " -> " + to, label, wait.never_recorded ? ", color=red" : style);
  }

  void take(const graph_create_entry& create)
  {
    cluster& graph = cluster_of(create.graph_id, create.label);
    graph.body.clear(); // It may be traced again, as it is by then.
    graph.nodes.clear();
  }

  void take(const graph_add_node_entry& added)
  {
    cluster& graph = cluster_of(added.graph_id);
    const std::string name =
      graph_node(graph, added.node, added.label.empty() ? node_type_name(added.type) : added.label);
    for (cudaGraphNode_t predecessor : added.predecessors)
    {
      const std::string before = graph_node(graph, predecessor, "untraced node");
      graph.body.append("    ").append(before).append(" -> ").append(name).append(";\n");
    }
  }

  void take(const graph_instantiate_entry& instantiated)
  {
    cluster_of(instantiated.graph_id);
  }

  void take(const graph_submit_entry& submit)
  {
    const std::string from = stream_node(submit);
    connect(from + " -> " + cluster_of(submit.graph_id, submit.label).name, "submit", ", style=dashed");
  }

  struct lane_finder
  {
    dot_writer* self;

    template <class Entry>
    std::string operator()(const Entry& entry) const
    {
      return self->stream_node(entry);
    }
  };

  // The node of the entry's stream, or else of its thread.
  template <class Entry>
  std::string stream_node(const Entry& entry)
  {
    if (entry.stream_id == 0)
    {
      return declare("thread_" + std::to_string(static_cast<unsigned>(entry.thread)),
                     "host\n" + thread_name(entry.thread),
                     ", shape=ellipse");
    }
    return declare("stream_" + std::to_string(entry.stream_id),
                   stream_name(entry) + '\n' + device_name(entry.device, is_on_queue(entry)),
                   "");
  }

  std::string fenced_node(const wait_entry& fence)
  {
    const auto found = instance_streams_.find(fence.device);
    return found != instance_streams_.end()
           ? stream_node(found->second)
           : declare("instance_" + std::to_string(static_cast<unsigned>(fence.device)), fenced_name(fence), "");
  }

  std::string unbound(const wait_entry& wait)
  {
    if (wait.never_recorded)
    {
      return declare("never_recorded", unbound_subject(wait), ", color=red");
    }
    return declare(wait.host_signalled ? "host_event" : "untraced", unbound_subject(wait), ", style=dotted");
  }

  // Declares a node unless it is known, and gives its name.
  std::string declare(std::string name, const std::string& label, const char* style)
  {
    if (declared_.insert(name).second)
    {
      declarations_ += "  " + name + " [label=" + dot_string(label) + style + "];\n";
    }
    return name;
  }

  void connect(const std::string& ends, const std::string& label, const char* style)
  {
    const auto [found, is_new] = edge_positions_.try_emplace(ends + ':' + label, edges_.size());
    if (is_new)
    {
      edges_.push_back({ends, label, style, 0});
    }
    ++edges_[found->second].count;
  }

  cluster& cluster_of(std::uint64_t graph_id, const std::string& label = {})
  {
    const auto [found, is_new] = cluster_positions_.try_emplace(graph_id, clusters_.size());
    if (is_new)
    {
      clusters_.push_back({"graph_" + std::to_string(graph_id), graph_id, {}, {}, {}});
    }
    cluster& graph = clusters_[found->second];
    if (!label.empty())
    {
      graph.label = label;
    }
    return graph;
  }

  static std::string graph_node(cluster& graph, cudaGraphNode_t node, const std::string& label)
  {
    const auto [found, is_new] =
      graph.nodes.try_emplace(node, graph.name + "_node_" + std::to_string(graph.nodes.size()));
    if (is_new)
    {
      graph.body += "    " + found->second + " [label=" + dot_string(label) + "];\n";
    }
    return found->second;
  }

  const record_index records_;
  std::unordered_map<int, wait_entry> instance_streams_; // Each has only its stream filled in.
  std::string declarations_;
  std::unordered_set<std::string> declared_;
  std::vector<edge> edges_;
  std::unordered_map<std::string, std::size_t> edge_positions_;
  std::vector<cluster> clusters_;
  std::unordered_map<std::uint64_t, std::size_t> cluster_positions_;
};

CUDA_EVENTS_END_DETAIL
