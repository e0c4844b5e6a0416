// Waits that are marked as fences, in every form that a trace takes. test/kokkos has Kokkos produce them.
#include <support/tracing.h>

#include <cuda_events/trace.h>

namespace
{
constexpr int cuda_instances = 0x0200'0000;

events::wait_entry fence_of(int device, std::string_view label, int from = 0, int until = 0)
{
  events::wait_entry fence{device};
  fence.fence  = true;
  fence.label  = label;
  fence.thread = 1;
  fence.time   = events::host_time{std::chrono::nanoseconds{from}};
  fence.end    = events::host_time{std::chrono::nanoseconds{until}};
  return fence;
}

template <class Printable>
std::string text_of(const Printable& value)
{
  std::ostringstream out = test::awkward_stream();
  out << value;
  return out.str();
}

//! A record on the second GPU and one on Serial, and then three fences.
std::vector<events::trace_entry> records_and_fences()
{
  return {events::record_entry{cuda_instances + 0x02'0002, cudaStreamLegacy, 1, 1, "halo"},
          events::record_entry{1, nullptr, 2, 2},
          fence_of(cuda_instances + 2, "swap", 10, 40),
          fence_of(cuda_instances + 2, "swap", 50, 60),
          fence_of(cuda_instances, test::awkward_label, 70, 75)};
}
} // namespace

TEST_CASE("Fences compare by instance and label", "[trace]")
{
  const events::wait_entry fence = fence_of(1, "swap");
  CHECK((events::is_fence(events::trace_entry{fence}) && events::fence_label(events::trace_entry{fence}) == "swap"));
  CHECK(fence != fence_of(1, "swaps"));
  CHECK(fence != fence_of(2, "swap"));
  CHECK(fence_of(-1, "") != events::wait_entry{});

  for (const events::trace_entry& other : {events::trace_entry{events::record_entry{}},
                                           events::trace_entry{events::wait_entry{-1, nullptr, 0, 5}},
                                           events::trace_entry{events::wait_entry{-1, nullptr, 0, UINT64_MAX}}})
  {
    CHECK((!events::is_fence(other) && events::fence_label(other).empty()));
  }
}

TEST_CASE("A recorder keeps fences apart from the waits that they resemble", "[trace]")
{
  const std::vector<events::trace_entry> sent{
    fence_of(1, "a"), events::wait_entry{1, nullptr, 0, 5}, fence_of(1, "b"), fence_of(2, "b"), fence_of(2, "a")};
  const events::recorder trace;
  for (events::trace_entry entry : sent)
  {
    std::get<events::wait_entry>(entry).thread = 1;
    events::detail::active_tracer()->report(std::move(entry));
  }
  CHECK(trace.entries() == sent);
}

TEST_CASE("A fence prints with its label and instance, and check sums fences by label", "[trace]")
{
  CHECK(text_of(fence_of(cuda_instances + 2, "a\nb", 0, 5)) == R"(fence "a\u000ab" of Kokkos Cuda instance 2, 5 ns)");
  CHECK(text_of(fence_of(0, "")) == "fence of all Kokkos Serial instances, 0 ns");
  CHECK(text_of(fence_of(0x02FF'FFFF, "copy")) == R"(fence "copy" of the Kokkos Cuda copy stream, 0 ns)");

  const events::findings found = events::check(records_and_fences());
  CHECK((found.ok() && found.host_waits.size() == 2));
  CHECK_THAT(text_of(found), Catch::Matchers::ContainsSubstring(R"(40 ns for "fence: swap" (2 waits, at most 30 ns))"));
}

TEST_CASE("The timeline shows a fence as a host wait of version 1", "[trace]")
{
  std::ostringstream out = test::awkward_stream();
  events::write_chrome_trace(out, records_and_fences());
  CHECK(test::read_json(out.str(), R"(
events = doc["traceEvents"]
waits = [e for e in events if e.get("cat") == "host_wait"]
print(doc["version"], [e["args"]["name"] for e in events if e["name"] == "process_name"])
print(len(waits), waits[0]["name"], waits[0]["dur"], list(waits[0]["args"].values()))
print(waits[2]["args"]["label"])
)")
        == "1 ['[host]', '[Kokkos Serial instance 1]', '[Kokkos Cuda instance 2 on device 1]']\n"
           "3 fence: swap 0.030 [0, False, True, True, 'swap', 'Kokkos Cuda instance 2']\n"
             + test::awkward_label_as_read + '\n');
}

TEST_CASE("The diagram leads from a fenced instance's stream to the thread", "[trace]")
{
  std::ostringstream out = test::awkward_stream();
  events::write_dot(out, records_and_fences());
  const std::string drawn = test::read_with({"dot", "-Tplain"}, out.str());
  for (const char* part : {"edge stream_1 thread_1",
                           "\"fence: swap x2\"",
                           "edge instance_33554432 thread_1",
                           "\"all Kokkos Cuda instances\"",
                           "queue 2\\nKokkos Serial instance 1"})
  {
    CHECK_THAT(drawn, Catch::Matchers::ContainsSubstring(part));
  }
  CHECK(drawn.find("no traced record") == std::string::npos);
}
