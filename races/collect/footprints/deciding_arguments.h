// Applies what a kernel's code tells about its footprint to the arguments of one launch.

#pragma once

#include "arguments.h"

namespace races
{

// The words of the arguments, without what cannot decide the footprint.
std::vector<std::uint64_t> deciding_scalars(const footprint_inputs& inputs, const kernel_arguments& arguments);

// A hash of those of them that the code reads by name.
std::uint64_t setting_of(const footprint_inputs& inputs, const std::vector<std::uint64_t>& scalars);

// Whether what a launch does to the buffer depends on its data, if it follows any.
bool is_target(const footprint_inputs& inputs, const kernel_arguments& arguments, const buffer& memory);

} // namespace races
