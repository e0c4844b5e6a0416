// This file may use only what the first release has. LIBRARY is the function of library.h that it defines.
#include "library.h"

#include <cuda/stream>
#include <cuda_events/graph.h>
#include <cuda_events/measure.h>
#include <cuda_events/pool.h>
#include <cuda_events/recorder.h>
#include <cuda_events/stopwatch.h>
#include <cuda_events/sync.h>

#include <sstream>

namespace
{
namespace events = cuda_events::v1;

events::event_pool pool;

std::vector<stamp> times_in(const events::recorder& trace)
{
  trace.sync();
  std::vector<stamp> times;
  for (const events::trace_entry& entry : trace.entries())
  {
    const auto* record = std::get_if<events::record_entry>(&entry);
    const auto* region = std::get_if<events::region_entry>(&entry);
    if (record != nullptr || region != nullptr)
    {
      const events::gpu_time time = record != nullptr ? record->reached : region->reached;
      times.push_back({time.base, time.offset.count()});
    }
  }
  return times;
}

struct implementation final : library // NOLINT(cppcoreguidelines-virtual-class-destructor): nothing deletes it.
{
  [[nodiscard]] long version() const override
  {
    return CUDA_EVENTS_VERSION;
  }

  [[nodiscard]] std::shared_ptr<void> listen(std::vector<std::string>& lines) const override
  {
    return std::make_shared<events::scoped_listener>([&lines](const events::trace_entry& entry) {
      std::ostringstream line;
      line << entry;
      lines.push_back(line.str());
    });
  }

  [[nodiscard]] std::function<std::vector<stamp>()> record_times() const override
  {
    events::recorder_options options;
    options.gpu_times = true;
    return [trace = std::make_shared<events::recorder>(options)] { return times_in(*trace); };
  }

  void record(cudaStream_t stream, cudaEvent_t event, const char* label) const override
  {
    events::record(stream, event, label);
  }

  void wait(cudaStream_t stream, cudaEvent_t event) const override
  {
    events::wait(stream, event);
  }

  void time_region(cudaStream_t stream, const char* label) const override
  {
    events::stopwatch watch;
    watch.time(label, stream).stop();
    watch.sync();
  }

  void submit_graph(cudaStream_t stream, const char* label) const override
  {
    events::graph graph{cuda::device_ref{0}, label};
    graph.add([](cuda::stream_ref /*stream*/) {});
    graph.submit(stream);
  }

  std::size_t join(cudaStream_t waiter, cudaStream_t source) const override
  {
    pool.join(waiter, source);
    return pool.idle();
  }

  void trim() const override
  {
    pool.trim();
  }

  std::size_t
  measure(cudaStream_t stream, const std::function<void(cudaStream_t)>& body, std::size_t samples) const override
  {
    events::measure_options options;
    options.min_samples = options.max_samples = samples;
    options.max_time                          = std::chrono::hours{1};
    return events::measure(stream, body, options).samples().size();
  }

  cudaError_t status_thrown_by(const std::function<void()>& work) const override
  {
    try
    {
      work();
    }
    catch (const events::event_error& error)
    {
      return error.status();
    }
    return cudaSuccess;
  }
};
} // namespace

const library& LIBRARY()
{
  static const implementation instance;
  return instance;
}
