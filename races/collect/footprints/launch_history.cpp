#include "launch_history.h"

#include "deciding_arguments.h"

#include <utility>

namespace races
{

namespace
{

// A launch whose footprint is not exactly known is marked unless it touches more than this. That takes about 20 us for
// each MiB. The lower limit is for doubts that a real model has about most of its launches.
constexpr std::uint64_t small_launch = 16U << 20U;
constexpr std::uint64_t tiny_launch  = 1U << 20U;

bool has_single_word(const pointer_use& use)
{
  return std::any_of(
    use.parts.begin(), use.parts.end(), [](touched_part each) { return each.offsets.size() <= sizeof(std::uint64_t); });
}

// Libraries also read whole operands with volatile loads.
bool may_be_polled(const pointer_use& use)
{
  return (use.kinds & bit_of(access_kind::atomic_read)) != 0 && (use.kinds & writing_kinds) == 0
      && (use.kinds != bit_of(access_kind::atomic_read) || has_single_word(use));
}

// Marking a large launch takes milliseconds, which is as long as hundreds of small ones take.
std::uint32_t first_gap_for(std::uint64_t bytes)
{
  return bytes < 4 * tiny_launch ? 128 : 512;
}

void add_setting(std::vector<std::uint64_t>& settings, std::uint64_t setting)
{
  if (std::find(settings.begin(), settings.end(), setting) == settings.end())
  {
    constexpr std::size_t most_settings = 32;
    settings.insert(settings.begin(), setting);
    settings.resize(std::min(settings.size(), most_settings));
  }
}

} // namespace

// A kernel that is given no indices or lengths reads none, whatever its code can do.
bool launch_history::follows_data(const kernel_arguments& arguments) const
{
  return inputs_.data.has_others
      || std::any_of(arguments.pointers.begin(), arguments.pointers.end(), [&](const pointer_argument& each) {
           return inputs_.data.has(each.word) && !is_probably_stale(each);
         });
}

// In buffers of the same sizes as before, new scalars are likely to mean another part of them.
bool launch_history::is_cheap_new_shape(const kernel_arguments& arguments) const
{
  const auto has_same_size = [&](const pointer_use& use) {
    const pointer_argument* const pointer = arguments.pointer_at(use.word);
    return pointer != nullptr && pointer->memory.size == use.size;
  };
  const auto like = std::find_if(shapes_.rbegin(), shapes_.rend(), [&](const launch_shape& each) {
    return std::all_of(each.uses.begin(), each.uses.end(), has_same_size);
  });
  if (like != shapes_.rend())
  {
    return like->bytes <= small_launch;
  }
  std::uint64_t given = 0;
  for (const pointer_argument& each : arguments.pointers)
  {
    given += is_probably_stale(each) ? 0 : each.memory.size;
  }
  return std::min(given, latest_bytes_) <= (follows_data(arguments) ? small_launch : tiny_launch);
}

launch_history::launch_shape* launch_history::shape_of(const kernel_arguments& arguments,
                                                       const std::vector<std::uint64_t>& scalars)
{
  for (launch_shape& shape : shapes_)
  {
    bool matches = shape.geometry == arguments.geometry && shape.scalars.size() == scalars.size();
    for (std::size_t word = 0; matches && word < scalars.size(); ++word)
    {
      matches = ((shape.scalars[word] ^ scalars[word]) & shape.compared[word]) == 0;
    }
    if (matches && std::all_of(shape.uses.begin(), shape.uses.end(), [&](const pointer_use& use) {
          return use.fits(arguments);
        }))
    {
      return &shape;
    }
  }
  return nullptr;
}

// Returns whether the launch did something else than its shape had done.
bool launch_history::learn_shape(const kernel_arguments& arguments, const observed_launch& seen)
{
  const std::vector<std::uint64_t> scalars = deciding_scalars(inputs_, arguments);
  const pointer_uses& uses                 = seen.uses;
  const std::uint64_t setting              = setting_of(inputs_, scalars);
  if (launch_shape* const shape = shape_of(arguments, scalars))
  {
    shape->has_recurred = true;
    shape->bytes        = seen.bytes;
    add_setting(shape->settings, setting);
    return widen(shape->uses, uses, arguments);
  }
  for (launch_shape& shape : shapes_)
  {
    if (shape.geometry == arguments.geometry && shape.scalars.size() == scalars.size() && shape.uses == uses)
    {
      for (std::size_t word = 0; word < scalars.size(); ++word)
      {
        for (const std::uint64_t half : {0xFFFF'FFFFULL, 0xFFFF'FFFFULL << 32U})
        {
          shape.compared[word] &= ((shape.scalars[word] ^ scalars[word]) & half) != 0 ? ~half : ~std::uint64_t{0};
        }
      }
      shape.has_recurred = true;
      add_setting(shape.settings, setting);
      return false;
    }
  }
  if (constexpr std::size_t most_shapes = 32; shapes_.size() == most_shapes)
  {
    const auto unique =
      std::find_if(shapes_.begin(), shapes_.end(), [](const auto& each) { return !each.has_recurred; });
    shapes_.erase(unique != shapes_.end() ? unique : shapes_.begin());
  }
  shapes_.push_back(
    {arguments.geometry, scalars, std::vector(scalars.size(), ~std::uint64_t{0}), uses, seen.bytes, false, {setting}});
  return false;
}

void launch_history::learn(const kernel_arguments& arguments, const observed_launch& seen)
{
  const bool is_first    = !std::exchange(has_footprint_, true);
  bool is_surprising     = !is_always_marked() && learn_shape(arguments, seen);
  pointer_uses shapeless = seen.uses;
  for (pointer_use& use : shapeless)
  {
    // It waits for other work, which the model must see end.
    is_predictable = is_predictable && !((traits_ & spins) != 0 && may_be_polled(use));
    use.is_exact   = false;
    use.parts.clear();
  }
  if (is_first)
  {
    any_shape_ = shapeless;
  }
  is_surprising = widen(any_shape_, shapeless, arguments) || is_surprising;
  for (const pointer_use& use : any_shape_)
  {
    if (arguments.pointer_at(use.word) == nullptr)
    {
      optional_words_.insert(use.word);
    }
  }
  inference_          = is_first ? seen.inference : std::min(inference_, seen.inference);
  has_unknown_maps_   = has_unknown_maps_ || seen.has_unknown_maps;
  has_unseen_buffers_ = has_unseen_buffers_ || seen.has_unseen_buffers;
  traits_ |= seen.has_system_stores ? system_stores : 0;
  for (const pointer_argument& each : arguments.pointers)
  {
    if (!each.may_be_stale)
    {
      pointer_words_.insert(each.word);
    }
  }
  latest_bytes_ = seen.bytes;
  footprints_needed_ -= footprints_needed_ != 0 ? 1 : 0;
  if (is_first || is_surprising)
  {
    footprints_needed_ = first_marks - 1;
    plan_spot_check(first_gap_for(seen.bytes));
  }
}

bool launch_history::awaits_footprints() const
{
  constexpr std::uint32_t enough = 8;
  return !is_always_marked() && footprints_needed_ != 0 && marks_in_flight >= enough;
}

pointer_role launch_history::role_of(std::uint32_t word) const
{
  if (const pointer_use* const use = use_at(any_shape_, word))
  {
    return (use->kinds & writing_kinds) != 0 ? pointer_role::writes : pointer_role::reads;
  }
  return has_footprint_ ? pointer_role::unused : pointer_role::unknown;
}

// The gaps are uneven, so that they cannot keep in step with the program.
void launch_history::plan_spot_check(std::uint32_t gap)
{
  gap_              = gap;
  random_           = device::mix(random_, gap);
  until_spot_check_ = (gap / 2) + (random_ % gap);
}

bool launch_history::is_drawn(bool takes_spot_check)
{
  constexpr std::uint32_t widest_gap = 4096;
  until_spot_check_ -= until_spot_check_ != 0 ? 1 : 0;
  if (until_spot_check_ != 0 || !takes_spot_check)
  {
    return false;
  }
  plan_spot_check(std::min(4 * gap_, widest_gap));
  return true;
}

// A program whose shapes keep changing uses up these marks. A long run of known shapes earns some again, and
// the next run must be twice as long.
bool launch_history::admits_new_shape()
{
  if (std::exchange(known_shapes_in_a_row_, 0) >= long_run_)
  {
    constexpr std::uint32_t longest_run = 4096;
    new_shape_marks_                    = std::max(new_shape_marks_, first_marks);
    long_run_                           = std::min(2 * long_run_, longest_run);
  }
  return std::exchange(new_shape_marks_, std::max(new_shape_marks_, 1U) - 1) == 0;
}

// Sizes that are still in use long after they were first seen belong to a model's layers, and not to one batch.
bool launch_history::is_worth_learning(const kernel_arguments& arguments, std::uint64_t now)
{
  constexpr std::uint64_t long_ago   = 2048;
  constexpr std::uint32_t most_tries = 6;
  constexpr std::size_t most_sizes   = 64;
  if (later_marks_ == 0)
  {
    return false;
  }
  std::uint64_t hash = arguments.geometry;
  for (const pointer_argument& each : arguments.pointers)
  {
    hash =
      is_probably_stale(each) || optional_words_.count(each.word) != 0 ? hash : device::mix(hash, each.memory.size);
  }
  const auto found =
    std::find_if(guessed_.begin(), guessed_.end(), [&](const auto& each) { return each.hash == hash; });
  if (found == guessed_.end())
  {
    guessed_.insert(guessed_.begin(), {hash, now, 0});
    guessed_.resize(std::min(guessed_.size(), most_sizes));
    return false;
  }
  if (now - found->since < long_ago || found->marks == most_tries)
  {
    return false;
  }
  // One mark in a while is enough, since its footprint may take that long to come.
  found->since = now - long_ago + (long_ago / 8);
  ++found->marks;
  --later_marks_;
  return true;
}

// The host's accesses are judged byte by byte, and a single word may be a flag for it.
bool launch_history::can_stand_for(const pointer_argument& pointer, const pointer_use* use, bool is_same) const
{
  if (use == nullptr && pointer.may_be_stale)
  {
    return true;
  }
  const bool is_exact = is_same && (use == nullptr || use->is_exact);
  if (pointer.memory.is_shared)
  {
    constexpr kind_set plain = bit_of(access_kind::read) | bit_of(access_kind::write);
    return is_exact && use != nullptr && (use->kinds & ~plain) == 0 && !has_single_word(*use)
        && (traits_ & (system_fence | system_stores)) == 0;
  }
  return is_exact
      || (handed_over_.count({pointer.word, pointer.memory.site}) == 0
          && (use != nullptr || pointer_words_.count(pointer.word) != 0));
}

std::optional<predicted_footprint>
launch_history::predict(const kernel_arguments& arguments, std::uint64_t now, bool takes_spot_check)
{
  if (is_always_marked() || footprints_needed_ != 0 || is_drawn(takes_spot_check))
  {
    return std::nullopt;
  }
  const std::vector<std::uint64_t> scalars = deciding_scalars(inputs_, arguments);
  if (const launch_shape* const shape = shape_of(arguments, scalars); shape != nullptr && shape->has_recurred)
  {
    ++known_shapes_in_a_row_;
    const std::vector<std::uint64_t>& seen = shape->settings;
    const bool has_setting = std::find(seen.begin(), seen.end(), setting_of(inputs_, scalars)) != seen.end();
    const bool has_data    = follows_data(arguments);
    if (!has_setting && !has_data && is_worth_learning(arguments, now))
    {
      return std::nullopt;
    }
    const bool is_same = has_setting && !has_data;
    const bool is_known =
      is_same && std::all_of(shape->uses.begin(), shape->uses.end(), std::mem_fn(&pointer_use::is_exact));
    return is_known || shape->bytes > (is_same ? tiny_launch : small_launch)
           ? footprint_from(shape->uses, arguments, has_setting)
           : std::nullopt;
  }
  const auto is_dangling = [&](const pointer_use& use) {
    const bool needs_buffer = pointer_words_.count(use.word) != 0
                              ? use.word < scalars.size() && scalars[use.word] != 0
                              : use.always != 0 && optional_words_.count(use.word) == 0;
    return needs_buffer && arguments.pointer_at(use.word) == nullptr;
  };
  if (!admits_new_shape() || is_cheap_new_shape(arguments) || is_worth_learning(arguments, now)
      || std::any_of(any_shape_.begin(), any_shape_.end(), is_dangling))
  {
    return std::nullopt;
  }
  return footprint_from(any_shape_, arguments, false);
}

// Where its data or a new setting may change what it does to a buffer, it may do anything that its code allows.
std::optional<predicted_footprint>
launch_history::footprint_from(const pointer_uses& uses, const kernel_arguments& arguments, bool has_setting) const
{
  const bool is_any_shape = &uses == &any_shape_;
  const bool has_data     = has_setting && follows_data(arguments);
  predicted_footprint predicted{
    {}, inference_, false, has_unknown_maps_, has_unseen_buffers_, has_setting && !has_data, {}};
  predicted.accesses.reserve(2 * uses.size());
  predicted.pointers.reserve(arguments.pointers.size());
  for (const pointer_argument& pointer : arguments.pointers)
  {
    const pointer_use* use = pointer.memory.range.empty() ? nullptr : use_at(uses, pointer.word);
    const bool is_same     = has_setting && !(has_data && is_target(inputs_, arguments, pointer.memory));
    if (!can_stand_for(pointer, use, is_same))
    {
      return std::nullopt;
    }
    if (pointer.memory.range.empty()
        || (pointer.may_be_stale && (use == nullptr || (is_any_shape && use->always == 0))))
    {
      continue;
    }
    predicted.pointers.push_back(pointer);
    const bool may_write = inputs_.outputs.has(pointer.word) && (use == nullptr || (use->kinds & writing_kinds) == 0);
    if (!is_same && (may_write || (use == nullptr && inputs_.scalars.has(pointer.word))))
    {
      predicted.accesses.push_back(
        {may_write ? access_kind::guessed_write : access_kind::guessed_read, pointer.memory.requested(), nullptr});
    }
    if (use == nullptr || (use->first_word != use->word && !is_any_shape))
    {
      continue;
    }
    const bool is_inferred = (use->kinds & bit_of(access_kind::inferred_write)) != 0;
    add_accesses(predicted.accesses, *use, pointer.memory, is_same);
    if (is_same && !use->is_exact && use->always == use->kinds
        && (!is_inferred || inference_ != store_inference::maybe))
    {
      predicted.accesses.push_back({access_kind::certain_guess, pointer.memory.requested(), nullptr});
    }
    predicted.has_inferred_stores = predicted.has_inferred_stores || is_inferred;
    if (pointer.memory.is_shared)
    {
      predicted.shared.push_back(pointer.address);
    }
  }
  for (const byte_range range : variable_reads)
  {
    predicted.accesses.push_back({access_kind::guessed_read, range, nullptr});
  }
  return predicted;
}

std::size_t launch_history::bytes() const
{
  const auto bytes_of = [](const pointer_uses& uses) {
    return std::accumulate(uses.begin(), uses.end(), std::size_t{0}, [](std::size_t sum, const pointer_use& use) {
      return sum + sizeof use + (use.parts.size() * sizeof(touched_part));
    });
  };
  std::size_t sum = sizeof *this + bytes_of(any_shape_) + (guessed_.size() * sizeof(guessed_sizes));
  for (const launch_shape& shape : shapes_)
  {
    sum += sizeof shape + (((2 * shape.scalars.size()) + shape.settings.size()) * sizeof(std::uint64_t))
         + bytes_of(shape.uses);
  }
  return sum;
}

} // namespace races
