// Makes cuda::cuda_error, the base of our exception, a std::runtime_error on every toolkit.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <stdexcept>

#if !defined(CCCL_VERSION) || CCCL_VERSION < 2005000

CUDA_EVENTS_BEGIN_CORE

class cuda_error : public ::std::runtime_error
{
public:
  cuda_error(::cudaError_t /*status*/, const char* message)
      : ::std::runtime_error(message)
  {}
};

CUDA_EVENTS_END_CORE

#elif CUDA_EVENTS_EXCEPTIONS && defined(_LIBCUDACXX_NO_EXCEPTIONS)

// CUDA 12.6 turns its own exceptions off by default, which would leave cuda_error an empty class without what().
#  include <cuda/std/__exception/terminate.h>
#  pragma push_macro("_LIBCUDACXX_NO_EXCEPTIONS")
#  undef _LIBCUDACXX_NO_EXCEPTIONS
#  include <cuda/std/__exception/cuda_error.h>
#  pragma pop_macro("_LIBCUDACXX_NO_EXCEPTIONS")

#else

#  include <cuda/std/__exception/cuda_error.h>

#endif
