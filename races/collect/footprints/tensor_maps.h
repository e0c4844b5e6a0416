// Stores through tensor maps cannot be patched. A map that a kernel is given and does not load from may be its output.

#pragma once

#include "../session/memory_map.h"
#include "device/tensor_map.h"
#include "footprint_table.h"

#include <unordered_set>

namespace races
{

struct map_argument
{
  device::tensor_map map;
  bool encoded_by_driver; // Otherwise by a library, for exactly the operand of this launch, or it only looks like one.
};

// Encodes a map of the current context's memory, and reads it back.
bool tensor_map_layout_holds(const driver_api& driver, CUdeviceptr memory);

class tensor_maps
{
public:
  tensor_maps(session& state, const memory_map& memory)
      : session_(state)
      , memory_(memory)
  {}

  // The driver has encoded this map for the program.
  void add_encoded(const device::tensor_map& map);

  // The distinct tensor maps among a kernel's argument bytes.
  std::vector<map_argument> find_in(const std::vector<unsigned char>& arguments);

  // Adds the inferred stores and the im2col loads to a footprint operation. Returns whether all maps were understood.
  bool add_accesses(const std::vector<map_argument>& maps, const kernel_marks& marks, operation& result);

private:
  session& session_;
  const memory_map& memory_;
  std::unordered_set<std::uint64_t> encoded_shapes_;
};

} // namespace races
