//! @file
//! `cuda::devices`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__device/all_devices.h>
#elif !defined(CUDA_EVENTS_ALL_DEVICES_H)
#  define CUDA_EVENTS_ALL_DEVICES_H

#  include <cuda/__device/device_ref.h>

#  include <iterator>
#  include <utility>

CUDA_EVENTS_BEGIN_DETAIL

template <class Ordinals>
struct device_table;

template <int... Ordinals>
struct device_table<std::integer_sequence<int, Ordinals...>>
{
  static constexpr ::cuda::device_ref entries[] = {(max_devices - 1 - Ordinals)...}; // The last device first.
};

// The type of cuda::devices, which CCCL gives no public name.
class device_range
{
public:
  using value_type = ::cuda::device_ref;
  using size_type  = std::size_t;
  // Not a bare pointer, and no copies: CCCL's allows neither, and an upgrade must break no build.
  using iterator = std::reverse_iterator<const ::cuda::device_ref*>;

  device_range()                               = default;
  device_range(const device_range&)            = delete;
  device_range& operator=(const device_range&) = delete;

  [[nodiscard]] CUDA_EVENTS_ABI size_type size() const
  {
    return static_cast<size_type>(device_count("count the devices"));
  }

  [[nodiscard]] CUDA_EVENTS_ABI ::cuda::device_ref operator[](size_type index) const
  {
    if (index >= size())
    {
      char text[96];
      static_cast<void>(std::snprintf(
        text, sizeof text, "there is no device %zu: the number of visible devices is %zu", index, size()));
#  if CUDA_EVENTS_EXCEPTIONS
      throw std::out_of_range(text); // As CCCL's does, so that one handler serves both cores.
#  else
      abort_with(text);
#  endif
    }
    return static_cast<int>(index);
  }

  [[nodiscard]] iterator begin() const
  {
    return iterator{device_table<std::make_integer_sequence<int, max_devices>>::entries + max_devices};
  }

  [[nodiscard]] CUDA_EVENTS_ABI iterator end() const
  {
    return begin() + static_cast<std::ptrdiff_t>(size());
  }
};

CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_CORE

//! The visible devices, as a random-access range of `device_ref` with `size()`, `begin()`, `end()` and an `operator[]`
//! that throws `std::out_of_range`. Using it starts no context; with no driver or device it throws `cuda::cuda_error`.
CUDA_EVENTS_RELEASE_ABI inline constexpr ::cuda_events::detail::device_range devices{};

CUDA_EVENTS_END_CORE

#endif
