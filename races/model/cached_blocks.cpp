#include "cached_blocks.h"

#include <utility>

namespace races
{

void cached_blocks::allocate(const operation& op)
{
  if (!range_of(op).empty())
  {
    const allocation block{
      range_of(op), op.memory, op.site, graph_.next_tick(), nullptr, op.name, op.stream, 0, op.requested};
    live_[op.address] = blocks_.add(block, graph_.oldest_unfinished());
  }
}

allocations::pointer cached_blocks::at(std::uint64_t address, std::uint64_t tick) const
{
  allocations::pointer block = blocks_.at(address, tick);
  return block && block->tick <= tick && (block->returned_at == 0 || block->returned_at > tick) ? block : nullptr;
}

allocations::pointer cached_blocks::used_at(std::uint64_t address, std::uint64_t tick) const
{
  const auto found = std::find_if(freed_in_use_.begin(), freed_in_use_.end(), [&](const allocation& block) {
    return block.tick <= tick && tick < block.returned_at && block.range.overlaps({address, address + 1});
  });
  return found != freed_in_use_.end() ? std::make_shared<allocation>(*found) : at(address, tick);
}

void cached_blocks::free(const operation& op)
{
  const std::uint64_t now = graph_.next_tick();
  const auto entry        = live_.extract(op.address);
  if (!entry)
  {
    return;
  }
  allocation& block = *entry.mapped();
  block.returned_at = now;
  if (!streams_.exists(block.stream) || graph_.follows_all(streams_.at(block.stream).last, block.tick))
  {
    return;
  }
  const stream_state& stream = streams_.at(block.stream);
  const auto task            = std::make_shared<work>();
  task->place.tick           = now;
  task->kind                 = work_kind::block_free;
  task->stream               = block.stream;
  task->stream_name          = stream.name;
  task->site                 = op.site;
  const auto freed = std::make_shared<freed_block>(freed_block{block, task, op.value == 1, graph_.host(), stream.last});
  without_uses_.push_back(freed);

  std::vector<freed_ptr>& waiting = without_next_work_[block.stream];
  waiting.push_back(freed);
  if (constexpr std::size_t most_waiting = 4096; waiting.size() >= 2 * most_waiting)
  {
    const auto is_over = [&](const freed_ptr& each) {
      const auto is_complete = [&](const conflict& use) {
        return !each->is_at_hand && graph_.host()->clock.covers(use.first->place);
      };
      return each->uses && std::all_of(each->uses->begin(), each->uses->end(), is_complete);
    };
    waiting.erase(std::remove_if(waiting.begin(), waiting.end(), is_over), waiting.end());
    waiting.resize(
      std::min(waiting.size(), most_waiting)); // So many frees with no work between them repeat a few lines.
  }
}

void cached_blocks::add_work(id stream, const node_ptr& last, const node_ptr& fresh)
{
  if (const auto entry = without_next_work_.extract(stream))
  {
    for (const freed_ptr& freed : entry.mapped())
    {
      freed->ordered   = freed->is_at_hand ? last : fresh;
      freed->next_work = fresh;
      freed->next_use  = fresh->task;
      undecided_.push_back(freed);
    }
  }
}

void cached_blocks::finish()
{
  for (const auto& [stream, waiting] : std::exchange(without_next_work_, {}))
  {
    for (const freed_ptr& freed : waiting)
    {
      if (freed->is_at_hand && streams_.exists(stream))
      {
        freed->ordered = streams_.issue_to(stream).last;
        undecided_.push_back(freed);
      }
    }
  }
}

bool cached_blocks::is_ordered(const freed_block& freed, const work& use)
{
  return freed.host->clock.covers(use.place)
      || (freed.ordered
          && (freed.ordered->clock.covers(use.place) || use.place.tick < freed.ordered->clock.unseen_before));
}

// One for each stream: its latest.
void cached_blocks::find_uses(freed_block& freed)
{
  const std::uint64_t freed_at = freed.free->place.tick;
  detector_.settle_reuses(freed_at);
  std::map<id, conflict> latest;
  const auto add = [&](const work_ptr& use, const access& common) {
    if (use->place.tick < freed.block.tick || use->place.tick > freed_at || use->stream == host_stream
        || common.kind == access_kind::inferred_write || is_ordered(freed, *use) || signals_.may_know(*use))
    {
      return;
    }
    const common_bytes bytes = bytes_in(common);
    conflict& pair           = latest[use->stream];
    if (!pair.first || pair.first->place.tick < use->place.tick)
    {
      pair = {use,
              freed.free,
              common.kind,
              access_kind::write,
              hazard::use_after_free,
              doubt::not_reused,
              bytes.first,
              0,
              freed.block};
    }
    pair.bytes += pair.first == use && pair.first_access == common.kind ? bytes.count : 0;
  };
  detector_.for_each_unordered(freed.block.range, freed.host->clock, std::cref(add));
  if (constexpr std::size_t most_kept = 1024; !latest.empty())
  {
    freed_in_use_.push_front(freed.block);
    freed_in_use_.resize(std::min(freed_in_use_.size(), most_kept));
  }
  freed.uses.emplace();
  for (auto& [stream, pair] : latest)
  {
    freed.uses->push_back(std::move(pair));
  }
}

std::vector<conflict> cached_blocks::settle()
{
  for (; !without_uses_.empty()
         && (graph_.unfinished() == 0 || without_uses_.front()->free->place.tick < graph_.oldest_unfinished());
       without_uses_.pop_front())
  {
    find_uses(*without_uses_.front());
  }
  std::vector<conflict> found;
  for (; !undecided_.empty(); undecided_.pop_front())
  {
    const freed_block& freed = *undecided_.front();
    if (!freed.uses || (freed.next_work && !freed.next_work->is_finished))
    {
      break;
    }
    for (const conflict& use : *freed.uses)
    {
      if (!is_ordered(freed, *use.first))
      {
        found.emplace_back(use).next_use = freed.next_use;
      }
    }
  }
  return found;
}

std::size_t cached_blocks::bytes() const
{
  return without_uses_.size() * (sizeof(freed_block) + sizeof(work));
}

} // namespace races
