// Namespaces, attributes, and the names that keep differently built translation units apart.
//
// The linker keeps one copy of each inline function, so two that differ must differ in their mangled names.
//
// Everything is in an inline namespace that names the version. The core lies outside our namespace, so it has that
// name in its ABI tag.
//
// Translation units differ in what the null stream means, in exceptions, in tracing and in the core. A function that
// depends on any of these, even through a callee, has that flavour in its mangled name:
//  - a member carries CUDA_EVENTS_ABI;
//  - a free function stands between CUDA_EVENTS_BEGIN_FUNCTIONS and CUDA_EVENTS_END_FUNCTIONS, an inline namespace,
//    because g++ drops an abi_tag from a free function template.
// Types and variables carry no flavour, so that such translation units can share them.

#pragma once

#include <cuda_events/detail/driver/core_choice.h>

#include <cuda_runtime_api.h>

#if __cplusplus < 201703L
#  error "cuda-events needs C++17 or later"
#endif
#if CUDART_VERSION < 12000
#  error "cuda-events needs CUDA 12.0 or later"
#endif

#if defined(__cpp_exceptions) && !defined(CCCL_DISABLE_EXCEPTIONS)
#  define CUDA_EVENTS_EXCEPTIONS    1
#  define CUDA_EVENTS_ERROR_FLAVOUR _throw
#else
#  define CUDA_EVENTS_EXCEPTIONS    0
#  define CUDA_EVENTS_ERROR_FLAVOUR _abort
#endif

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#  define CUDA_EVENTS_NULL_STREAM    cudaStreamPerThread
#  define CUDA_EVENTS_STREAM_FLAVOUR _ptds
#else
#  define CUDA_EVENTS_NULL_STREAM    cudaStreamLegacy
#  define CUDA_EVENTS_STREAM_FLAVOUR _legacy
#endif

#ifdef CUDA_EVENTS_DISABLE_TRACING
#  define CUDA_EVENTS_TRACE_FLAVOUR _untraced
#else
#  define CUDA_EVENTS_TRACE_FLAVOUR _traced
#endif

#if CUDA_EVENTS_OWN_CORE
#  define CUDA_EVENTS_CORE_FLAVOUR own
#else
#  define CUDA_EVENTS_CORE_FLAVOUR cccl
#endif

// Raise it with the first change to a layout or an inline function after a release.
#define CUDA_EVENTS_ABI_NAMESPACE v3

#define CUDA_EVENTS_PASTE_TOKENS(a, b, c, d) a##b##c##d
#define CUDA_EVENTS_PASTE(a, b, c, d)        CUDA_EVENTS_PASTE_TOKENS(a, b, c, d)
#define CUDA_EVENTS_QUOTE_TOKEN(name)        #name
#define CUDA_EVENTS_QUOTE(name)              CUDA_EVENTS_QUOTE_TOKEN(name)

#define CUDA_EVENTS_FLAVOUR \
  CUDA_EVENTS_PASTE(        \
    CUDA_EVENTS_CORE_FLAVOUR, CUDA_EVENTS_STREAM_FLAVOUR, CUDA_EVENTS_ERROR_FLAVOUR, CUDA_EVENTS_TRACE_FLAVOUR)

#define CUDA_EVENTS_RELEASE_TAG CUDA_EVENTS_QUOTE(CUDA_EVENTS_ABI_NAMESPACE)
#define CUDA_EVENTS_RELEASE_ABI __attribute__((__abi_tag__(CUDA_EVENTS_RELEASE_TAG)))
#define CUDA_EVENTS_ABI __attribute__((__abi_tag__(CUDA_EVENTS_RELEASE_TAG "_" CUDA_EVENTS_QUOTE(CUDA_EVENTS_FLAVOUR))))

// nvcc up to 13.0 warns that the tag of a class template's member template is superseded, by itself. The tag is kept.
#if defined(__NVCC__) && CUDART_VERSION < 13010
#  pragma nv_diag_suppress 2648
#endif

// Ours cannot be system headers, and g++'s -Wshadow would report each parameter that is named like a global of the
// user's. Our own tests keep the warning on.
#if defined(__clang__) || defined(CUDA_EVENTS_DETAIL_KEEP_WARNINGS)
#  define CUDA_EVENTS_PUSH_WARNINGS
#  define CUDA_EVENTS_POP_WARNINGS
#else
#  define CUDA_EVENTS_PUSH_WARNINGS _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"")
#  define CUDA_EVENTS_POP_WARNINGS  _Pragma("GCC diagnostic pop")
#endif

// clang-format off
#define CUDA_EVENTS_BEGIN_CORE      CUDA_EVENTS_PUSH_WARNINGS _LIBCUDACXX_BEGIN_NAMESPACE_CUDA
#define CUDA_EVENTS_END_CORE        _LIBCUDACXX_END_NAMESPACE_CUDA CUDA_EVENTS_POP_WARNINGS

#define CUDA_EVENTS_BEGIN_FUNCTIONS inline namespace CUDA_EVENTS_FLAVOUR {
#define CUDA_EVENTS_END_FUNCTIONS   }

#define CUDA_EVENTS_BEGIN_NAMESPACE CUDA_EVENTS_PUSH_WARNINGS namespace cuda_events { inline namespace CUDA_EVENTS_ABI_NAMESPACE {
#define CUDA_EVENTS_END_NAMESPACE   } } CUDA_EVENTS_POP_WARNINGS

#define CUDA_EVENTS_BEGIN_DETAIL    CUDA_EVENTS_BEGIN_NAMESPACE namespace detail {
#define CUDA_EVENTS_END_DETAIL      } CUDA_EVENTS_END_NAMESPACE
// clang-format on

#define CUDA_EVENTS_COLD           __attribute__((cold, noinline))
#define CUDA_EVENTS_UNLIKELY(test) (__builtin_expect(static_cast<long>(static_cast<bool>(test)), 0) != 0)

#ifdef __CUDACC__
#  define CUDA_EVENTS_HOST_DEVICE __host__ __device__
#else
#  define CUDA_EVENTS_HOST_DEVICE
#endif

CUDA_EVENTS_BEGIN_NAMESPACE
CUDA_EVENTS_END_NAMESPACE
