//! @file
//! `cuda::device_ref`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__device/device_ref.h>
#elif !defined(CUDA_EVENTS_DEVICE_REF_H)
#  define CUDA_EVENTS_DEVICE_REF_H

#  include <cuda_events/detail/driver/device_facts.h>

#  include <string_view>

CUDA_EVENTS_BEGIN_CORE

//! Names a device by its ordinal. The number is checked where it is used.
class device_ref
{
public:
  //! Names the device with that ordinal.
  constexpr device_ref(int ordinal) noexcept
      : ordinal_(ordinal)
  {}

  //! The ordinal.
  [[nodiscard]] constexpr int get() const noexcept
  {
    return ordinal_;
  }

  //! Starts the device's primary context now, so that no later call pays for it. It does not become current.
  //! @throws cuda::cuda_error if there is no such device.
  CUDA_EVENTS_ABI void init() const
  {
    ::cuda_events::detail::primary_context(ordinal_, "start a device");
  }

  //! The device's name, such as "NVIDIA H100 80GB HBM3". The view is valid until the process ends. NVIDIA's core
  //! returns a `cuda::std::string_view`, which earlier toolkits lack, and which converts to this type.
  //! @throws cuda::cuda_error if there is no such device.
  [[nodiscard]] CUDA_EVENTS_ABI ::std::string_view name() const
  {
    return ::cuda_events::detail::name_of_device(ordinal_, "get a device's name");
  }

  //! Whether this device can access the memory of `other` once peer access is enabled. It is false for the device
  //! itself.
  //! @throws cuda::cuda_error if either device does not exist.
  [[nodiscard]] CUDA_EVENTS_ABI bool has_peer_access_to(device_ref other) const
  {
    return ::cuda_events::detail::can_access_peer(ordinal_, other.ordinal_, "query peer access");
  }

#  if __has_include(<cuda/std/span>)
  //! The other devices with which peer access is possible in both directions, in order of their ordinals, as a
  //! `cuda::std::span<const device_ref>` that is valid until the process ends. Include `<cuda/devices>` to call it.
  //! It is absent on toolkits without `<cuda/std/span>`, such as CUDA 12.0.
  //! @throws cuda::cuda_error if there is no such device.
  [[nodiscard]] CUDA_EVENTS_ABI inline auto peers() const; // Include <cuda/devices> to call it.
#  endif

  //! Whether both name one device.
  [[nodiscard]] friend constexpr bool operator==(device_ref left, device_ref right) noexcept
  {
    return left.ordinal_ == right.ordinal_;
  }

  //! Whether they name different devices.
  [[nodiscard]] friend constexpr bool operator!=(device_ref left, device_ref right) noexcept
  {
    return left.ordinal_ != right.ordinal_;
  }

private:
  int ordinal_;
};

CUDA_EVENTS_END_CORE

#endif
