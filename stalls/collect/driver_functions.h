// The driver's functions that the collector follows. They are known by name, so later variants are followed too.

#pragma once

#include "../model/records.h"

#include <optional>
#include <string_view>

namespace stalls
{

// How a function's parameters begin, or what else must be done for it.
enum class signature
{
  other,
  stream,
  event,
  graph,
  event_and_stream,
  stream_and_event,
  new_stream,
  new_green_stream,
  begin_capture,
  end_capture
};

struct driver_function
{
  call_kind kind;
  signature parameters;
  bool has_per_thread_stream; // That is what the null stream means to it.
};

std::optional<driver_function> followed_function(std::string_view name);

} // namespace stalls
