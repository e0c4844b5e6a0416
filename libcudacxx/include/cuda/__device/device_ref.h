//! @file
//! `cuda::device_ref`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__device/device_ref.h>
#elif !defined(CUDA_EVENTS_DEVICE_REF_H)
#  define CUDA_EVENTS_DEVICE_REF_H

#  include <cuda_events/detail/driver/context.h>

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
