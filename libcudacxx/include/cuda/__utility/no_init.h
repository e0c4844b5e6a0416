//! @file
//! The tag that constructs an empty event or stream.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__utility/no_init.h>
#elif !defined(CUDA_EVENTS_NO_INIT_H)
#  define CUDA_EVENTS_NO_INIT_H

_LIBCUDACXX_BEGIN_NAMESPACE_CUDA

//! The type of `no_init`.
struct no_init_t
{
  //! Explicit, so that `{}` never means `no_init`.
  explicit no_init_t() = default;
};

//! Makes an empty event or stream, as if moved from, without a driver call.
inline constexpr no_init_t no_init{};

_LIBCUDACXX_END_NAMESPACE_CUDA

#endif
