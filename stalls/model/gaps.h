// The waits between calls. The collector records what may be one, and only the work's times show whether it is.

#pragma once

#include "segments.h"

namespace stalls
{

// Keeps the sleeps and hidden waits that end with the work before them, and removes the rest. A sleep gets the site of
// its host function, and the two get an event that stands for that function's end. A hidden wait gets its stream.
void keep_waits_in_gaps(segment& part);

} // namespace stalls
