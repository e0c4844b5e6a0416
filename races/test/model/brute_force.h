// A second model for the property test: every edge of the order is spelled out, and every pair of accesses compared.

#pragma once

#include "../../model/operation.h"

#include <bitset>
#include <map>
#include <set>

namespace races::test
{

class brute_force
{
public:
  struct task
  {
    id site;
    std::size_t vertex;
    std::array<std::set<std::uint64_t>, 4> bytes; // By kind of access.
  };

  // Footprints come with their work. Each gate has a word of its own, which is written at most once.
  void apply(const operation& op)
  {
    switch (op.kind)
    {
      case operation_kind::create_stream:
        streams_[op.stream] = {op.context, op.stream_type, add_vertex(context_waits_[op.context])};
        return;
      case operation_kind::work:
        return add_task(op);
      case operation_kind::record:
        events_[op.object] = {enqueue(op.stream)};
        return;
      case operation_kind::record_context:
        events_[op.object] = context_waits_[op.context];
        for (const auto& [number, stream] : streams_)
        {
          stream.context == op.context ? events_[op.object].push_back(stream.last) : void();
        }
        return;
      case operation_kind::wait:
        enqueue(op.stream, events_[op.object]);
        return;
      case operation_kind::context_wait:
        return wait_in_context(op.context, add_vertex(events_[op.object]));
      case operation_kind::host_wait:
        host_ = add_vertex({host_, add_vertex(events_[op.object])});
        return;
      case operation_kind::gate:
        gates_[op.address] = enqueue(op.stream, writes_[op.address]);
        return;
      case operation_kind::write_value:
        writes_[op.address] = {enqueue(op.stream)};
        return open_gate(op.address, writes_[op.address].front());
      case operation_kind::release:
        return open_gate(op.object, host_);
      default:
        return apply_to_graph(op);
    }
  }

  [[nodiscard]] const std::vector<task>& tasks() const
  {
    return tasks_;
  }

  [[nodiscard]] bool precedes(const task& earlier, const task& later) const
  {
    return ancestors_[later.vertex][earlier.vertex];
  }

  [[nodiscard]] bool races(const task& left, const task& right) const
  {
    bool conflict = false;
    for (std::size_t one = 0; one < left.bytes.size(); ++one)
    {
      for (std::size_t other = 0; other < right.bytes.size(); ++other)
      {
        const auto [a, b] = std::pair{static_cast<access_kind>(one), static_cast<access_kind>(other)};
        for (const std::uint64_t byte : left.bytes[one])
        {
          conflict |=
            (writes(a) || writes(b)) && !(is_atomic(a) && is_atomic(b)) && right.bytes[other].count(byte) != 0;
        }
      }
    }
    return conflict && !precedes(left, right) && !precedes(right, left);
  }

  // The gates that the event waits for, or that the next operation of a stream would.
  [[nodiscard]] bool is_held(id event, std::uint64_t gate)
  {
    return ancestors_[add_vertex(events_[event])][gates_.at(gate)];
  }

  [[nodiscard]] bool would_be_held(id stream, std::uint64_t gate)
  {
    return ancestors_[add_vertex(predecessors(stream))][gates_.at(gate)];
  }

private:
  using vertices = std::vector<std::size_t>;

  struct stream
  {
    id context;
    stream_kind type;
    std::size_t last;
  };

  std::size_t add_vertex(const vertices& before)
  {
    std::bitset<2048> all;
    all.set(ancestors_.size());
    for (const std::size_t each : before)
    {
      all |= ancestors_[each];
    }
    ancestors_.push_back(all);
    return ancestors_.size() - 1;
  }

  vertices predecessors(id number)
  {
    const stream& own = streams_.at(number);
    vertices before{own.last, host_};
    for (const auto& [other_number, other] : streams_)
    {
      const std::set types{own.type, other.type};
      if (other.context == own.context && types == std::set{stream_kind::legacy, stream_kind::blocking})
      {
        before.insert(before.end(), issued_[other_number].begin(), issued_[other_number].end());
      }
    }
    return before;
  }

  std::size_t enqueue(id number, const vertices& also = {})
  {
    const std::size_t vertex =
      add_vertex({add_vertex(in_graph_ ? vertices{streams_.at(number).last} : predecessors(number)), add_vertex(also)});
    issued_[number]                 = {vertex};
    return streams_.at(number).last = vertex;
  }

  void add_task(const operation& op)
  {
    task added{op.site, op.stream == host_stream ? host_ = add_vertex({host_}) : enqueue(op.stream), {}};
    for (const access& each : op.accesses)
    {
      for (std::uint64_t byte = each.range.begin; byte < each.range.end; ++byte)
      {
        added.bytes.at(static_cast<std::size_t>(each.kind)).insert(byte);
      }
    }
    tasks_.push_back(std::move(added));
  }

  void wait_in_context(id context, std::size_t event)
  {
    context_waits_[context].push_back(event);
    for (auto& [number, each] : streams_)
    {
      each.last = each.context == context ? add_vertex({each.last, event}) : each.last;
    }
  }

  void open_gate(std::uint64_t gate, std::size_t opener)
  {
    for (auto& each : ancestors_)
    {
      if (gates_.count(gate) != 0 && each[gates_[gate]])
      {
        each |= ancestors_[opener];
      }
    }
  }

  void apply_to_graph(const operation& op)
  {
    if (op.kind == operation_kind::begin_graph)
    {
      graph_start_ = enqueue(op.stream);
      graph_nodes_ = {};
      in_graph_    = true;
    }
    else if (op.kind == operation_kind::graph_node || op.kind == operation_kind::end_graph)
    {
      std::size_t& last = streams_.at(op.stream).last;
      last != graph_start_ ? graph_nodes_.push_back(last) : void();
      vertices before = op.kind == operation_kind::end_graph ? graph_nodes_ : vertices{graph_start_};
      for (const std::uint64_t earlier : op.after)
      {
        before.push_back(graph_nodes_.at(earlier));
      }
      last               = add_vertex(before);
      issued_[op.stream] = {last};
      in_graph_          = op.kind == operation_kind::graph_node;
    }
  }

  std::vector<std::bitset<2048>> ancestors_{1};
  std::vector<task> tasks_;
  std::size_t host_ = 0;
  std::map<id, stream> streams_;
  std::map<id, vertices> issued_;
  std::map<id, vertices> events_;
  std::map<id, vertices> context_waits_;
  std::map<std::uint64_t, std::size_t> gates_;
  std::map<std::uint64_t, vertices> writes_;
  vertices graph_nodes_;
  std::size_t graph_start_ = 0;
  bool in_graph_           = false;
};

} // namespace races::test
