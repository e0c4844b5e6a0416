// Decides whose cuda::event this translation unit gets. It includes nothing else, since NVIDIA's innermost headers pass
// through it.

#pragma once

#include <cuda/std/detail/__config>

// __has_include would misjudge when two CCCLs are on the include path; the version cannot.
#if defined(CCCL_VERSION) && CCCL_VERSION >= 3001000
#  define CUDA_EVENTS_OWN_CORE 0
#else
#  define CUDA_EVENTS_OWN_CORE 1
#endif
