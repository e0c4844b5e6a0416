// Which of a kernel's instructions come before its grid wait.

#pragma once

#include "kernel_code.h"

namespace races
{

// `waits` are the grid waits, and the calls of other functions that may have one.
void find_early_part(kernel_code& kernel,
                     const std::vector<instruction>& code,
                     const control_flow& flow,
                     instruction_set waits);

} // namespace races
