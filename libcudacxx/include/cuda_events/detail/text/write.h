// Puts finished text on a stream.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <ostream>
#include <string_view>

CUDA_EVENTS_BEGIN_DETAIL

// Unformatted, so that the stream's width and fill play no part.
inline std::ostream& write_text(std::ostream& out, std::string_view text)
{
  return out.write(text.data(), static_cast<std::streamsize>(text.size()));
}

CUDA_EVENTS_END_DETAIL
