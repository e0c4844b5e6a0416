// Stores through tensor maps cannot be patched. A map that a kernel is given and does not load from may be its output.

#pragma once

#include "../model/operation.h"
#include "device/tensor_map.h"
#include "footprint_table.h"

namespace races
{

struct map_argument
{
  device::tensor_map map;
  bool encoded_by_driver; // Otherwise by a library, for exactly the operand of this launch, or it only looks like one.
};

// Encodes a map of the current context's memory, and reads it back.
bool tensor_map_layout_holds(CUdeviceptr memory);

// The distinct tensor maps among a kernel's argument bytes.
std::vector<map_argument> find_tensor_maps(const std::vector<unsigned char>& arguments);

// Adds the inferred stores and the im2col loads to a footprint operation. The session is locked.
void add_tensor_accesses(const std::vector<map_argument>& maps, const kernel_marks& marks, operation& result);

void watch_tensor_maps();

} // namespace races
