// The usual delays of a segment, for what its own record of a call cannot show.

#pragma once

#include "segments.h"

#include <array>

namespace stalls
{

struct usual_delays
{
  explicit usual_delays(const segment& part);

  struct of_work
  {
    nanoseconds call; // How long the host takes to issue it.
    nanoseconds latency; // From the call to its start, on an idle stream.
    nanoseconds gap; // From the end of the work before it, on a busy stream.
  };

  [[nodiscard]] const of_work& of(work_kind kind) const
  {
    return by_kind[static_cast<std::size_t>(kind)];
  }

  std::array<of_work, static_cast<std::size_t>(work_kind::count)> by_kind{};

  // What tracing adds, which the replay takes off again. The host's part grows with what a launch costs on that host.
  // They were measured on an H200, with CUPTI 13.0.
  nanoseconds tracing_a_launch;
  nanoseconds tracing_a_call;
  static constexpr nanoseconds tracing_a_kernel = 200;
  static constexpr nanoseconds tracing_a_copy   = 2800;
};

} // namespace stalls
