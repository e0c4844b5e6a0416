// Works around a fault of CUPTI 13.0. It frees its record of a copy when that is flushed, but a graph's first launch
// still reads the latest one, and then ends with a launch failure. So what CUPTI allocates during a thread's latest
// copies is freed only after later ones.

#pragma once

#include "cupti_api.h"

namespace stalls
{

void redirect_allocations(const cupti_api& cupti);

// Until the next function is called, the calling thread is in this function of the driver, which copies or sets memory.
void begin_keeping_blocks(CUpti_CallbackId function);
void end_keeping_blocks();

} // namespace stalls
