// Random programs, whose footprints arrive late and in any order, against the brute-force model.

#include "../../model/checker.h"
#include "brute_force.h"

#include <catch2/catch_test_macros.hpp>

#include <random>

namespace races::test
{
namespace
{

class random_program
{
public:
  random_program(unsigned seed, bool keep_displaced)
      : random_(seed)
  {
    if (keep_displaced)
    {
      model.keep_displaced_accesses();
    }
    for (const id context : {1, 2})
    {
      create_stream(context, stream_kind::legacy);
    }
    for (int step = 0; step < 70; ++step)
    {
      take_step();
    }
    while (!closed_.empty())
    {
      open_by_host();
    }
    while (!footprints_.empty())
    {
      deliver_footprint();
    }
    model.check_ready();
  }

  checker model;
  brute_force reference;

private:
  static constexpr id events = 3;

  std::uint64_t below(std::uint64_t limit)
  {
    return random_() % limit;
  }

  id any_stream()
  {
    return streams_[below(streams_.size())];
  }

  void both(const operation& op)
  {
    reference.apply(op);
    model.issue(op);
    model.check_ready(below(4));
  }

  void create_stream(id context, stream_kind type)
  {
    operation op{operation_kind::create_stream, ++last_number_};
    op.context     = context;
    op.stream_type = type;
    streams_.push_back(op.stream);
    both(op);
  }

  // Around the boundary between two blocks, as ranges and as combs of single bytes.
  void add_work(id stream)
  {
    operation op{operation_kind::work, stream, 0, ++last_number_};
    operation merged = op;
    for (std::uint64_t left = 1 + below(2); left > 0; --left)
    {
      const auto kind    = static_cast<access_kind>(below(4) == 0 ? below(4) : below(2));
      const bool is_comb = below(3) == 0;
      std::uint64_t at   = block_size - 60 + below(120);
      for (std::uint64_t teeth = is_comb ? 5 + below(8) : 1, step = 2 + below(2); teeth > 0; --teeth, at += step)
      {
        op.accesses.push_back({kind, {at, at + (is_comb ? 1 : 1 + below(24))}, nullptr});
        add_range(merged.accesses, kind, op.accesses.back().range);
      }
    }
    reference.apply(op);
    if (stream != host_stream && below(2) == 0)
    {
      merged.object = op.site;
      footprints_.push_back({operation_kind::footprint, 0, op.site});
      footprints_.back().accesses.swap(merged.accesses);
    }
    model.apply(merged);
  }

  void deliver_footprint()
  {
    std::swap(footprints_[below(footprints_.size())], footprints_.back());
    model.apply(footprints_.back());
    footprints_.pop_back();
  }

  void launch_graph(id stream)
  {
    both({operation_kind::begin_graph, stream});
    for (std::uint64_t node = 0, count = 1 + below(4); node < count; ++node)
    {
      operation op{operation_kind::graph_node, stream};
      for (std::uint64_t earlier = 0; earlier < node; ++earlier)
      {
        below(2) == 0 ? op.after.push_back(earlier) : void();
      }
      both(op);
      add_work(stream);
    }
    both({operation_kind::end_graph, stream});
  }

  void use_word(operation_kind kind, id stream, id word)
  {
    operation op{kind, stream, word};
    op.address   = word;
    op.value     = 1;
    op.condition = gate_condition::at_least_32;
    both(op);
  }

  void open_by_host()
  {
    both({operation_kind::release, 0, closed_.back()});
    closed_.pop_back();
  }

  void use_gate(id stream)
  {
    if (closed_.empty() || below(2) == 0)
    {
      closed_.push_back(++last_number_);
      use_word(operation_kind::gate, stream, closed_.back());
    }
    else if (below(3) != 0 && !reference.would_be_held(stream, closed_.back()))
    {
      use_word(operation_kind::write_value, stream, closed_.back());
      closed_.pop_back();
    }
    else
    {
      open_by_host();
    }
  }

  void use_context(operation_kind kind, id event)
  {
    operation op{kind, 0, event};
    op.context = 1 + below(2);
    both(op);
  }

  void take_step()
  {
    const id stream = any_stream();
    const id event  = 1 + below(events);
    switch (below(20))
    {
      case 0:
      case 1:
        return create_stream(below(4) == 0 ? 2 : 1, below(2) == 0 ? stream_kind::blocking : stream_kind::non_blocking);
      case 2:
      case 3:
      case 4:
        return both({operation_kind::record, stream, event});
      case 5:
      case 6:
      case 7:
        return both({operation_kind::wait, stream, event});
      case 8:
        if (std::none_of(closed_.begin(), closed_.end(), [&](id gate) { return reference.is_held(event, gate); }))
        {
          both({operation_kind::host_wait, 0, event});
        }
        return;
      case 9:
        return below(3) == 0 ? use_context(operation_kind::context_wait, event)
                             : use_context(operation_kind::record_context, event);
      case 10:
        return launch_graph(stream);
      case 11:
      case 12:
        return use_gate(stream);
      case 13:
        return footprints_.empty() ? add_work(host_stream) : deliver_footprint();
      case 14:
        if (stream > 2 && below(3) == 0)
        {
          streams_.erase(std::find(streams_.begin(), streams_.end(), stream));
          both({operation_kind::destroy_stream, stream});
        }
        return;
      default:
        return add_work(stream);
    }
  }

  std::mt19937 random_;
  std::vector<id> streams_;
  std::vector<id> closed_;
  std::vector<operation> footprints_;
  id last_number_ = 0;
};

TEST_CASE("Every finding is a race, and every race is found or stands behind a later one")
{
  std::size_t all_races   = 0;
  std::size_t clean_pairs = 0;
  for (unsigned seed = 0; seed < 300; ++seed)
  {
    INFO("seed " << seed);
    const bool keep_displaced = seed % 3 == 0;
    const random_program program{seed, keep_displaced};
    const brute_force& reference = program.reference;
    REQUIRE(program.model.in_flight() == 0);

    std::map<id, const brute_force::task*> by_site;
    for (const brute_force::task& each : reference.tasks())
    {
      by_site[each.site] = &each;
    }
    std::multimap<const brute_force::task*, const brute_force::task*> partners;
    for (const finding& each : program.model.findings())
    {
      const auto [first, second] =
        std::pair{by_site.at(each.example.first->site), by_site.at(each.example.second->site)};
      REQUIRE(first->site < second->site);
      REQUIRE(reference.races(*first, *second));
      partners.insert({{first, second}, {second, first}});
    }

    // The model remembers only the latest access to a byte along each chain, unless it is asked to keep the others.
    const auto is_reported = [&](const brute_force::task& hidden, const brute_force::task& other) {
      const auto [begin, end] = partners.equal_range(&other);
      return std::any_of(begin, end, [&](const auto& pair) {
        return keep_displaced ? pair.second == &hidden : reference.precedes(hidden, *pair.second);
      });
    };
    for (const auto& [site, left] : by_site)
    {
      for (auto right = by_site.upper_bound(site); right != by_site.end(); ++right)
      {
        const bool races = reference.races(*left, *right->second);
        ++(races ? all_races : clean_pairs);
        if (races && !is_reported(*left, *right->second) && !is_reported(*right->second, *left))
        {
          FAIL("the race between " << site << " and " << right->first << " is missed");
        }
      }
    }
  }
  CHECK(all_races > 1000);
  CHECK(clean_pairs > all_races);
}

} // namespace
} // namespace races::test
