#include "launch_history.h"

#include <utility>

namespace races
{

namespace
{

// Libraries also read whole operands with volatile loads.
bool may_be_polled(const pointer_use& use)
{
  return (use.kinds & bit_of(access_kind::atomic_read)) != 0 && (use.kinds & writing_kinds) == 0
      && (use.kinds != bit_of(access_kind::atomic_read)
          || std::any_of(
            use.parts.begin(), use.parts.end(), [](byte_range each) { return each.size() <= sizeof(std::uint64_t); }));
}

// Marking a large launch takes milliseconds, which is as long as hundreds of small ones take.
std::uint32_t first_gap_for(const pointer_uses& uses)
{
  constexpr std::uint64_t large = 4U << 20U;
  std::uint64_t bytes           = 0;
  for (const pointer_use& use : uses)
  {
    for (const byte_range part : use.parts)
    {
      bytes += part.size();
    }
  }
  return bytes < large ? 128 : 512;
}

// A count or a step's number can decide what a kernel touches, however long it has not. A floating-point number, a seed
// or a stale address seldom does, and those look like large integers.
std::uint64_t setting_of(const std::vector<std::uint64_t>& scalars)
{
  const auto kept = [](std::uint32_t half) -> std::uint64_t {
    constexpr std::uint32_t large = 1U << 28U;
    return half + large < 2 * large ? half : large;
  };
  return std::accumulate(scalars.begin(), scalars.end(), std::uint64_t{0}, [&](std::uint64_t hash, std::uint64_t word) {
    return device::mix(hash, kept(word) | (kept(word >> 32U) << 32U));
  });
}

void add_setting(std::vector<std::uint64_t>& settings, const std::vector<std::uint64_t>& scalars)
{
  if (const std::uint64_t setting = setting_of(scalars);
      std::find(settings.begin(), settings.end(), setting) == settings.end())
  {
    constexpr std::size_t most_settings = 32;
    settings.insert(settings.begin(), setting);
    settings.resize(std::min(settings.size(), most_settings));
  }
}

} // namespace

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
bool launch_history::learn_shape(const kernel_arguments& arguments, const pointer_uses& uses)
{
  const std::vector<std::uint64_t> scalars = arguments.scalars();
  if (launch_shape* const shape = shape_of(arguments, scalars))
  {
    shape->has_recurred = true;
    add_setting(shape->settings, scalars);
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
      add_setting(shape.settings, scalars);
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
    {arguments.geometry, scalars, std::vector(scalars.size(), ~std::uint64_t{0}), uses, false, {setting_of(scalars)}});
  return false;
}

void launch_history::learn(const kernel_arguments& arguments, const observed_launch& seen)
{
  const bool is_first    = !std::exchange(has_footprint_, true);
  bool is_surprising     = !is_always_marked() && learn_shape(arguments, seen.uses);
  pointer_uses shapeless = seen.uses;
  for (pointer_use& use : shapeless)
  {
    // It waits for other work, which the model must see end.
    is_predictable = is_predictable && !((traits_ & spins) != 0 && may_be_polled(use));
    use.whole      = 0;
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
  inference_        = is_first ? seen.inference : std::min(inference_, seen.inference);
  has_unknown_maps_ = has_unknown_maps_ || seen.has_unknown_maps;
  traits_ |= seen.has_system_stores ? system_stores : 0;
  for (const pointer_argument& each : arguments.pointers)
  {
    if (!each.may_be_stale)
    {
      pointer_words_.insert(each.word);
    }
  }
  footprints_needed_ -= footprints_needed_ != 0 ? 1 : 0;
  if (is_first || is_surprising)
  {
    footprints_needed_ = first_marks - 1;
    plan_spot_check(first_gap_for(seen.uses));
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

// A program whose shapes keep changing uses up these marks. A long run of known shapes earns some again.
bool launch_history::admits_new_shape()
{
  constexpr std::uint32_t long_run = 32;
  if (std::exchange(known_shapes_in_a_row_, 0) >= long_run)
  {
    new_shape_marks_ = std::max(new_shape_marks_, first_marks);
  }
  return std::exchange(new_shape_marks_, std::max(new_shape_marks_, 1U) - 1) == 0;
}

// The host's accesses are judged byte by byte, and a single word may be a flag for it.
bool launch_history::can_stand_for(const pointer_argument& pointer, const pointer_use* use, bool is_same) const
{
  if (use == nullptr && pointer.may_be_stale)
  {
    return true;
  }
  const bool is_exact = use != nullptr && is_same && use->is_exact();
  if (pointer.memory.is_shared)
  {
    constexpr kind_set plain = bit_of(access_kind::read) | bit_of(access_kind::write);
    return is_exact && (use->kinds & ~plain) == 0 && use->size > sizeof(std::uint64_t)
        && (traits_ & (system_fence | system_stores)) == 0;
  }
  return is_exact
      || (handed_over_.count({pointer.word, pointer.memory.site}) == 0
          && (use != nullptr || pointer_words_.count(pointer.word) != 0));
}

std::optional<predicted_footprint> launch_history::predict(const kernel_arguments& arguments, bool takes_spot_check)
{
  if (is_always_marked() || footprints_needed_ != 0 || is_drawn(takes_spot_check))
  {
    return std::nullopt;
  }
  const std::vector<std::uint64_t> scalars = arguments.scalars();
  if (const launch_shape* const shape = shape_of(arguments, scalars); shape != nullptr && shape->has_recurred)
  {
    ++known_shapes_in_a_row_;
    const std::vector<std::uint64_t>& seen = shape->settings;
    return footprint_from(
      shape->uses, arguments, std::find(seen.begin(), seen.end(), setting_of(scalars)) != seen.end());
  }
  const auto is_dangling = [&](const pointer_use& use) {
    const bool needs_buffer = pointer_words_.count(use.word) != 0
                              ? use.word < scalars.size() && scalars[use.word] != 0
                              : use.always != 0 && optional_words_.count(use.word) == 0;
    return needs_buffer && arguments.pointer_at(use.word) == nullptr;
  };
  if (!admits_new_shape() || std::any_of(any_shape_.begin(), any_shape_.end(), is_dangling))
  {
    return std::nullopt;
  }
  return footprint_from(any_shape_, arguments, false);
}

// Nothing is certain unless an earlier launch had the same arguments.
std::optional<predicted_footprint>
launch_history::footprint_from(const pointer_uses& uses, const kernel_arguments& arguments, bool is_same) const
{
  const bool is_any_shape = &uses == &any_shape_;
  predicted_footprint predicted{{}, inference_, false, has_unknown_maps_, {}};
  predicted.accesses.reserve(2 * uses.size());
  predicted.pointers.reserve(arguments.pointers.size());
  for (const pointer_argument& pointer : arguments.pointers)
  {
    const pointer_use* use = pointer.memory.range.empty() ? nullptr : use_at(uses, pointer.word);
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
    if (use == nullptr || (use->first_word != use->word && !is_any_shape))
    {
      continue;
    }
    const bool is_inferred = (use->kinds & bit_of(access_kind::inferred_write)) != 0;
    add_accesses(predicted.accesses, *use, pointer.memory, is_same ? use->whole : 0);
    if (is_same && !use->is_exact() && use->always == use->kinds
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
      return sum + sizeof use + (use.parts.size() * sizeof(byte_range));
    });
  };
  std::size_t sum = sizeof *this + bytes_of(any_shape_);
  for (const launch_shape& shape : shapes_)
  {
    sum += sizeof shape + (((2 * shape.scalars.size()) + shape.settings.size()) * sizeof(std::uint64_t))
         + bytes_of(shape.uses);
  }
  return sum;
}

} // namespace races
