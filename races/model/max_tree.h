// An ordered map whose entries have weights, and that finds those above a weight without visiting the others.
//
// With ticks as weights it finds the recent accesses in a range of addresses. With the ends of ranges as weights it is
// an interval tree.

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace races
{

// A treap.
template <class Key, class Value>
class max_tree
{
public:
  struct entry
  {
    Key key;
    std::uint64_t weight;
    Value value;
  };

  [[nodiscard]] std::size_t size() const
  {
    return size_;
  }

  // Adds the entry, or replaces the one with its key.
  void assign(entry fresh)
  {
    assign(root_, fresh);
  }

  void erase(const Key& key)
  {
    erase(root_, key);
  }

  template <class Predicate>
  void erase_if(Predicate predicate)
  {
    erase_if(root_, predicate);
  }

  // Null if every key is greater.
  [[nodiscard]] const entry* last_up_to(const Key& key) const
  {
    const entry* found = nullptr;
    for (const node* at = root_.get(); at != nullptr; at = (key < at->held.key ? at->left : at->right).get())
    {
      found = key < at->held.key ? found : &at->held;
    }
    return found;
  }

  // Calls `visit(entry)` in order, for the keys in [first, end) whose weight is above `weight`.
  template <class Visit>
  void for_each(const Key& first, const Key& end, std::uint64_t weight, Visit visit) const
  {
    for_each(root_.get(), first, end, weight, visit);
  }

private:
  struct node;
  using link = std::unique_ptr<node>;

  struct node
  {
    entry held;
    std::uint64_t priority;
    std::uint64_t heaviest = 0;
    link left{};
    link right{};
  };

  static void update(node& at)
  {
    at.heaviest = std::max({at.held.weight, at.left ? at.left->heaviest : 0, at.right ? at.right->heaviest : 0});
  }

  static link merge(link low, link high)
  {
    if (!low || !high)
    {
      return low ? std::move(low) : std::move(high);
    }
    if (low->priority > high->priority)
    {
      low->right = merge(std::move(low->right), std::move(high));
      update(*low);
      return low;
    }
    high->left = merge(std::move(low), std::move(high->left));
    update(*high);
    return high;
  }

  void assign(link& at, entry& fresh)
  {
    if (!at)
    {
      random_ = (random_ * 6364136223846793005U) + 1442695040888963407U;
      at      = std::make_unique<node>(node{std::move(fresh), random_});
      ++size_;
    }
    else if (fresh.key == at->held.key)
    {
      at->held = std::move(fresh);
    }
    else
    {
      const auto [near, far] =
        fresh.key < at->held.key ? std::pair{&node::left, &node::right} : std::pair{&node::right, &node::left};
      assign((*at).*near, fresh);
      if (((*at).*near)->priority > at->priority)
      {
        link child  = std::move((*at).*near);
        (*at).*near = std::move((*child).*far);
        update(*at);
        (*child).*far = std::move(at);
        at            = std::move(child);
      }
    }
    update(*at);
  }

  void remove(link& at)
  {
    at = merge(std::move(at->left), std::move(at->right));
    --size_;
  }

  void erase(link& at, const Key& key)
  {
    if (at && key == at->held.key)
    {
      remove(at);
    }
    else if (at)
    {
      erase(key < at->held.key ? at->left : at->right, key);
      update(*at);
    }
  }

  template <class Predicate>
  void erase_if(link& at, Predicate& predicate)
  {
    if (at)
    {
      erase_if(at->left, predicate);
      erase_if(at->right, predicate);
      update(*at);
      if (predicate(at->held))
      {
        remove(at);
      }
    }
  }

  template <class Visit>
  static void for_each(const node* at, const Key& first, const Key& end, std::uint64_t weight, Visit& visit)
  {
    for (; at != nullptr && at->heaviest > weight; at = at->right.get())
    {
      if (first < at->held.key)
      {
        for_each(at->left.get(), first, end, weight, visit);
      }
      if (!(at->held.key < end))
      {
        return;
      }
      if (!(at->held.key < first) && at->held.weight > weight)
      {
        visit(at->held);
      }
    }
  }

  link root_;
  std::size_t size_     = 0;
  std::uint64_t random_ = 0;
};

// The key of a range among others that may begin at the same address: that address, and a number of its own.
using interval_key = std::pair<std::uint64_t, std::uint64_t>;

} // namespace races
