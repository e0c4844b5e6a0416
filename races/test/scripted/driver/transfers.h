// Copies and memsets. Every copy is described as a three-dimensional one.

#pragma once

#include "objects.h"

namespace scripted
{

operation copy_operation(const CUDA_MEMCPY3D& copy);
operation memset_operation(const CUDA_MEMSET_NODE_PARAMS& memset);

Sanitizer_MemcpyData describe(const CUDA_MEMCPY3D& copy, CUstream_st& stream);
Sanitizer_MemsetData describe(const CUDA_MEMSET_NODE_PARAMS& memset, CUstream_st& stream);

action copy_action(const CUDA_MEMCPY3D& copy);
action memset_action(const CUDA_MEMSET_NODE_PARAMS& memset);

} // namespace scripted
