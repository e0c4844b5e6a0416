#pragma once

#include "../../model/operation.h"

#include <cuda.h>

namespace races
{

struct stream_info
{
  id number; // For the model.
  CUstream handle; // Never null.
  CUcontext context; // For a green context, its parent.
};

} // namespace races
