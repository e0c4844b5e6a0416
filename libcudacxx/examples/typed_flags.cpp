// Flags in an event's type: functions that require one, overload on one, or check at run
// time.

#include <cuda/stream>

#include <cuda_events/basic_event.h>
#include <cuda_events/sync.h>

#include "example.h"

namespace
{
namespace events = cuda_events;
using events::flags;

// [require]
void report(events::basic_event_ref<flags::timing> start,
            events::basic_event_ref<flags::timing> end)
{
  std::cout << events::elapsed(start, end).count() << " ns\n";
}
// [/require]

// [overload]
template <class Event>
const char* how_it_waits(const Event& /*event*/)
{
  return events::has_flags_v<Event, flags::blocking_sync> ? "asleep" : "spinning";
}
// [/overload]

void use_flags()
{
  const cuda::stream stream{cuda::devices[0]};

  // [static]
  const events::basic_event<flags::timing | flags::blocking_sync> start{stream};
  const cuda::timed_event end{stream};
  report(start, end); // A cuda::event in place of either would not compile.
  // [/static]
  std::cout << "the host waits for the first " << how_it_waits(start)
            << ", for the second " << how_it_waits(end) << '\n';

  // [dynamic]
  const flags chosen = flags::timing; // From a configuration file, say.
  const events::basic_event<flags::dynamic> later{stream, chosen};
  // The explicit view throws if `later` lacks timing.
  report(start, events::basic_event_ref<flags::timing>{later});
  // [/dynamic]
}
} // namespace

int main()
{
  return example::run(use_flags);
}
