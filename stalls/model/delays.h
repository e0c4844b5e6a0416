// The usual delays of a segment, for what its own record of a call cannot show.

#pragma once

#include "segments.h"

#include <array>

namespace stalls
{

struct usual_delays
{
  explicit usual_delays(const segment& part, bool is_python);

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
  // They were measured on an H100, with CUPTI 13.0.
  [[nodiscard]] nanoseconds tracing_in_gap(nanoseconds gap) const; // Of the host, between two calls.
  [[nodiscard]] nanoseconds tracing_in_call(work_kind kind) const;
  [[nodiscard]] static nanoseconds tracing_before(work_kind kind); // On a busy stream.
  [[nodiscard]] static nanoseconds tracing_in(const work& done);

  // The host's time in the operator that downloads a value, apart from its calls. `gap` is its time before the copy.
  [[nodiscard]] nanoseconds operator_time(nanoseconds gap, bool learns_size) const;

private:
  nanoseconds launch_;
  bool is_python_;
};

} // namespace stalls
