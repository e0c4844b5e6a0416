// Operations a second in the model alone. It needs no GPU.

#include "../model/checker.h"

#include <chrono>
#include <cstdio>
#include <deque>

namespace
{

using races::access_kind;
using races::operation;
using races::operation_kind;

struct workload
{
  const char* name;
  std::uint64_t streams;
  std::uint64_t buffers; // For each stream.
  std::uint64_t host_waits_every; // Kernels; 0 is never.
  bool streams_wait;
};

// Each kernel reads two buffers and writes a third, and its footprint comes a launch queue later.
double operations_per_second(const workload& load, std::uint64_t wanted)
{
  races::checker model;
  std::uint64_t count = 0;
  const auto apply    = [&](operation op) {
    model.apply(std::move(op));
    ++count;
  };
  const auto start = std::chrono::steady_clock::now();
  for (races::id stream = 1; stream <= load.streams; ++stream)
  {
    apply({operation_kind::create_stream, stream});
  }
  std::deque<operation> footprints;
  for (std::uint64_t kernel = 1; count < wanted; ++kernel)
  {
    const races::id stream = 1 + (kernel % load.streams);
    apply({operation_kind::work, stream, kernel, 1 + (kernel % 300)});
    footprints.push_back({operation_kind::footprint, 0, kernel});
    for (const std::uint64_t operand : {0, 1, 2})
    {
      const std::uint64_t buffer  = (((kernel / load.streams) * 7919) + (operand * 31)) % load.buffers;
      const std::uint64_t address = ((buffer * load.streams) + stream) << 20U;
      const access_kind kind      = operand == 2 ? access_kind::write : access_kind::read;
      footprints.back().accesses.push_back({kind, {address, address + 4096 + (kernel % 5 * 512)}, nullptr});
    }
    if (footprints.size() > 1000)
    {
      apply(std::move(footprints.front()));
      footprints.pop_front();
    }
    if (load.streams_wait && kernel % 5 == 0)
    {
      apply({operation_kind::record, stream, 1});
      apply({operation_kind::wait, 1 + (stream % load.streams), 1});
    }
    if (load.host_waits_every != 0 && kernel % load.host_waits_every == 0)
    {
      apply({operation_kind::record_context, 0, 2});
      apply({operation_kind::host_wait, 0, 2});
    }
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return model.findings().empty() && model.counts().unchecked.empty() ? static_cast<double>(count) / time.count() : 0;
}

} // namespace

int main()
{
  std::printf("%-50s %12s %12s\n", "operations a second, over", "100,000", "1,000,000");
  for (const workload& load : {workload{"4 streams with waits, synchronised every 300", 4, 100, 300, true},
                               workload{"2 streams of 1,000 buffers that never wait", 2, 1000, 0, false},
                               workload{"8 streams of 100 buffers that never wait", 8, 100, 0, false},
                               workload{"32 streams with waits, never synchronised", 32, 100, 0, true}})
  {
    const double few = operations_per_second(load, 100'000);
    std::printf("%-50s %12.0f %12.0f\n", load.name, few, operations_per_second(load, 1'000'000));
  }
}
