#include "dependency_graph.h"

namespace races
{
namespace
{

void link(node& from, node& to)
{
  if (!from.is_finished)
  {
    from.successors.push_back(&to);
    ++to.missing;
  }
}

// Whatever follows a held node is unfinished too, so the successors reach all of it.
void spread(const vector_clock& earlier, node& held)
{
  for (std::vector<node*> todo{&held}; !todo.empty();)
  {
    node* const next = todo.back();
    todo.pop_back();
    if (next->clock.join(earlier))
    {
      todo.insert(todo.end(), next->successors.begin(), next->successors.end());
    }
  }
}

} // namespace

dependency_graph::dependency_graph(std::function<void(const node_ptr&)> on_ready)
    : on_ready_(std::move(on_ready))
    , host_(std::make_shared<node>())
{
  host_->is_finished = true;
}

node_ptr dependency_graph::make_node(const node_ptr& left, const node_ptr& right)
{
  auto made         = std::make_shared<node>();
  made->serial      = next_tick();
  made->clock       = left->clock;
  made->place.chain = left->place.chain;
  link(*left, *made);
  if (right != left)
  {
    made->clock.join(right->clock);
    link(*right, *made);
  }
  made->host = host_;
  unfinished_.emplace_hint(unfinished_.end(), made->serial, made);
  return made;
}

node_ptr dependency_graph::join(const node_ptr& left, const node_ptr& right)
{
  if (!left || !right || left == right)
  {
    return left ? left : right;
  }
  if (right->place.tick != 0 && left->clock.covers(right->place))
  {
    return left;
  }
  node_ptr both = make_node(left, right);
  release(*both);
  return both;
}

std::size_t dependency_graph::chain_for(const node& fresh, std::size_t preferred) const
{
  const auto can_extend = [&](const node_ptr& end) { return fresh.clock.covers(end->place); };
  if (preferred < chain_ends_.size() && can_extend(chain_ends_[preferred]))
  {
    return preferred;
  }
  return std::find_if(chain_ends_.begin(), chain_ends_.end(), can_extend) - chain_ends_.begin();
}

node_ptr dependency_graph::append(const node_ptr& previous, std::uint64_t issued)
{
  node_ptr fresh = make_node(previous ? previous : host_, host_);
  fresh->place   = {chain_for(*fresh, fresh->place.chain), fresh->serial};
  fresh->clock.advance(fresh->place);
  fresh->clock.earliest_start = std::max(fresh->clock.earliest_start, issued != 0 ? issued : fresh->serial);
  chain_ends_.resize(std::max(chain_ends_.size(), fresh->place.chain + 1));
  chain_ends_[fresh->place.chain] = fresh;
  return fresh;
}

void dependency_graph::release(node& held)
{
  if (--held.missing == 0)
  {
    ready_.push_back(&held);
  }
}

bool dependency_graph::finish_next()
{
  if (ready_.empty())
  {
    return false;
  }
  const auto entry = unfinished_.find(ready_.front()->serial);
  ready_.pop_front();
  node& next = *entry->second;
  if (next.task || next.gate != 0)
  {
    on_ready_(entry->second);
  }
  next.is_finished = true;
  for (node* const successor : next.successors)
  {
    release(*successor);
  }
  next.successors = std::vector<node*>{};
  next.accesses   = footprint{};
  next.task.reset();
  next.host.reset();
  unfinished_.erase(entry);
  return true;
}

void dependency_graph::delay(node& held, std::uint64_t tick)
{
  vector_clock later;
  later.earliest_start = tick;
  spread(later, held);
}

bool dependency_graph::add_edge(node& from, node& held)
{
  if (from.clock.covers(held.place))
  {
    return false;
  }
  link(from, held);
  spread(from.clock, held);
  return true;
}

void dependency_graph::add_unseen_edges(node& held)
{
  vector_clock anything;
  anything.unseen_before = next_tick();
  spread(anything, held);
}

bool dependency_graph::follows_all(const node_ptr& later, std::uint64_t since) const
{
  return std::all_of(chain_ends_.begin(), chain_ends_.end(), [&](const node_ptr& end) {
    return end->place.tick < since || host_->clock.covers(end->place) || (later && later->clock.covers(end->place));
  });
}

node_ptr dependency_graph::join_all()
{
  node_ptr all = host_;
  for (const node_ptr& end : chain_ends_)
  {
    all = join(all, end);
  }
  return all;
}

} // namespace races
