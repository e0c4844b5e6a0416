// The core is ours up to CUDA 13.0. From 13.1 on it is NVIDIA's, whole.
//
// RUN: %{cxx} -fsyntax-only %s

#include <cuda/devices>
#include <cuda/stream>

#include <type_traits>

#if CUDART_VERSION >= 13010
#  ifdef CUDA_EVENTS_EVENT_H
#    error "our cuda::event was defined on a toolkit that has its own"
#  endif
// Only NVIDIA's core has device attributes.
static_assert(std::is_same_v<decltype(cuda::devices[0].attribute(cuda::device_attributes::warp_size)), int>);
#elif !defined(CUDA_EVENTS_EVENT_H)
#  error "our cuda::event is missing on a toolkit that has none"
#endif
