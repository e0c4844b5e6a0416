// Which of a module's __constant__ variables a function reads. Such reads cannot be patched.

#pragma once

#include "../../model/access.h"
#include "control_flow.h"

namespace races
{

// The variables are in ascending order. They, and the possible and partial reads that this returns, are offsets in
// their bank.
footprint constant_reads(const std::vector<instruction>& code,
                         const std::vector<byte_range>& variables,
                         std::string_view literals);

} // namespace races
