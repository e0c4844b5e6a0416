//! @file
//! The exception that the library throws.

#pragma once

#include <cuda_events/detail/driver/cuda_error.h>

CUDA_EVENTS_BEGIN_NAMESPACE

//! A failed operation. Catch its base, `cuda::cuda_error`, to cover NVIDIA's core as well.
class event_error : public ::cuda::cuda_error
{
public:
  //! An error with that status and exactly that text.
  CUDA_EVENTS_COLD event_error(::cudaError_t status, const char* text)
      : ::cuda::cuda_error(status, text)
      , text_(text)
      , status_(status)
  {}

  //! The operation, the CUDA error's name and the likely cause.
  // NOLINTNEXTLINE(modernize-use-override): with exceptions off, the toolkit's base has no what().
  [[nodiscard]] const char* what() const noexcept
  {
    return text_.what();
  }

  //! The CUDA error.
  [[nodiscard]] ::cudaError_t status() const noexcept
  {
    return status_;
  }

private:
  ::std::runtime_error text_; // The base cuts its text short. This string copies without throwing.
  ::cudaError_t status_;
};

CUDA_EVENTS_BEGIN_FUNCTIONS

//! The CUDA error of a caught `cuda::cuda_error`, whichever core or extension threw it: before CUDA 13.1 that class has
//! no `status()` of its own. `cudaErrorUnknown` for an error of an older toolkit's own headers. It needs RTTI.
template <class Error>
[[nodiscard]] ::cudaError_t status_of(const Error& error) noexcept
{
#if CUDA_EVENTS_OWN_CORE
  const auto* const ours = dynamic_cast<const event_error*>(&error);
  return ours != nullptr ? ours->status() : cudaErrorUnknown;
#else
  return error.status();
#endif
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_NAMESPACE
