// Every public name can be spelt with cuda_events::v1, and is found by argument-dependent look-up.
//
// RUN: %{cxx} -fsyntax-only %s

#include <cuda_events/measure.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>
#include <cuda_events/trace.h>

#include <type_traits>

static_assert(std::is_same_v<cuda_events::v1::event_pool, cuda_events::event_pool>);
static_assert(std::is_same_v<cuda_events::v1::record_entry, cuda_events::record_entry>);
static_assert(cuda_events::v1::is_event_v<cuda_events::v1::event_lease<cuda_events::v1::flags::timing>>);

// As users write a printer for their test framework.
namespace cuda_events
{
int print(const wait_entry& entry);

inline namespace v1
{
int print(const measurement& result);
}
} // namespace cuda_events

bool use(std::ostream& out, const std::vector<cuda_events::trace_entry>& entries, const cuda_events::measurement& time)
{
  cuda_events::v1::write_json(out, time);
  write_dot(out, entries);
  out << entries.front() << check(entries);
  return entries.front() == entries.back() && print(time) == print(cuda_events::wait_entry{});
}
