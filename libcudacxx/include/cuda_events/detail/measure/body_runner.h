// Runs bodies, with their set-up, and notes their host time and their failed launches.

#pragma once

#include <cuda_events/detail/measure/cache_flusher.h>
#include <cuda_events/detail/measure/launch_watch.h>
#include <cuda_events/detail/measure/queue_probe.h>
#include <cuda_events/detail/measure/sampler.h>
#include <cuda_events/detail/measure/whole_context.h>
#include <cuda_events/measure_options.h>

CUDA_EVENTS_BEGIN_DETAIL

// One body, during a run.
struct timed_body
{
  std::string name; // For errors: "the body", "the baseline".
  stream_function function;
  run_record& record;
  std::vector<owned_graph_exec> graphs{}; // NOLINT(readability-redundant-member-init): it may be left out.
  std::size_t graph_launches = 0;
  time_span host_time{}; // Of the latest call or launch.
  time_span run_time{}; // Of the latest untimed run, from the host's side.
  std::size_t calls      = 0;
  std::size_t extra_runs = 0; // In loops.
  int timeouts           = 0;
  bool timed_out         = false; // In its latest sample.

  // Whether a launch of a graph stands in for a call.
  [[nodiscard]] bool in_graph() const noexcept
  {
    return !graphs.empty();
  }
};

class body_runner
{
public:
  // `all_streams` is null if other streams are to be left alone.
  CUDA_EVENTS_ABI body_runner(const measure_target& target,
                              sampler& samples,
                              whole_context* all_streams,
                              const measure_options& options,
                              bool several)
      : target_(target)
      , samples_(samples)
      , context_(all_streams)
      , options_(options)
      // NOLINTNEXTLINE(modernize-make-unique): std:: templates carry no flavour.
      , flusher_(options.cold_cache ? new cache_flusher{target, !target.hooks.autotuning} : nullptr)
      , several_(several)
  {}

  body_runner(const body_runner&)            = delete;
  body_runner& operator=(const body_runner&) = delete;

  // An error that was cleared must not be lost, even if it does not happen again or an exception ends the run.
  ~body_runner()
  {
    if (cleared_for_ != nullptr && last_error::peek() == cudaSuccess)
    {
      last_error::set_invalid_value();
    }
  }

  [[nodiscard]] time_span gate_timeout(const timed_body& body) const noexcept
  {
    return span_of(options_.gate_timeout) + (2 * body.host_time);
  }

  CUDA_EVENTS_ABI void set_up(timed_body& body)
  {
    if (!options_.setup)
    {
      return;
    }
    watched(body, [&] { options_.setup(target_.stream); });
    if (context_ != nullptr)
    {
      synchronize(target_.stream, target_.hooks);
      const time_span limit = std::max<time_span>(span_of(options_.max_time), std::chrono::seconds{2});
      body.record.unjoined  = !context_->wait_for_setup(limit) || body.record.unjoined;
    }
  }

  // All that precedes a timed run.
  CUDA_EVENTS_ABI void prepare(timed_body& body)
  {
    set_up(body);
    if (flusher_)
    {
      flusher_->flush();
    }
  }

  // Gives the host time of the call.
  CUDA_EVENTS_ABI time_span call(timed_body& body, cudaStream_t stream)
  {
    time_span taken{};
    watched(body, [&] {
      const host_timer timer;
      body.function(stream);
      taken = timer.elapsed();
    });
    ++body.calls;
    return taken;
  }

  // With as little as possible between the calls.
  CUDA_EVENTS_ABI void call_repeatedly(timed_body& body, cudaStream_t stream, std::size_t count)
  {
    watched(body, [&] {
      for (std::size_t run = 0; run < count; ++run)
      {
        body.function(stream);
      }
    });
    body.calls += count;
    body.extra_runs += count;
    if (target_.hooks.poll)
    {
      target_.hooks.poll();
    }
  }

  // Queues one run on the measured stream, or one launch of the graph.
  CUDA_EVENTS_ABI time_span launch(timed_body& body)
  {
    if (!body.in_graph())
    {
      return call(body, target_.stream);
    }
    const host_timer timer;
    launch_graph(body.graphs[body.graph_launches++ % body.graphs.size()], target_.stream);
    return timer.elapsed();
  }

  // Nothing if the body blocked behind the gate. It then loses the gate, unless that looks like a single pause.
  [[nodiscard]] CUDA_EVENTS_ABI std::optional<double> sample(timed_body& body, bool look_for_overflow)
  {
    run_record& record      = body.record;
    const bool last_chance  = record.gated && (body.timed_out || body.timeouts >= 2);
    const time_span timeout = gate_timeout(body);
    cudaStream_t handle     = explicit_stream(target_.stream, measuring);
    prepare(body);
    std::optional<queue_probe> probe;
    if (last_chance && look_for_overflow && !body.in_graph() && handle != cudaStreamPerThread)
    {
      probe.emplace(target_.ctx.handle, handle);
    }
    time_span host_time{};
    const auto lead_in = [&] {
      if (flusher_)
      {
        flusher_->queue_lead_in();
      }
    };
    const std::optional<double> time = samples_.take(
      target_.stream, record.gated ? std::optional{timeout} : std::nullopt, lead_in, [&] { host_time = launch(body); });
    body.timed_out = !time;
    if (time && !body.in_graph())
    {
      record.host_times.push_back(static_cast<double>(host_time.count()));
    }
    else if (!time && !last_chance)
    {
      ++body.timeouts;
    }
    else if (!time)
    {
      record.gated            = false;
      record.queue_overflowed = probe && probe->longest_query() > span_of(options_.gate_timeout) / 2;
    }
    return time;
  }

  // With a cold cache: how much longer it takes to displace the cache's contents after a run than after none. It is 0
  // where that cannot matter, as after a run that is far longer than any write-back.
  [[nodiscard]] CUDA_EVENTS_ABI double write_back_time(timed_body& body)
  {
    constexpr std::size_t trials = 3;
    const run_record& record     = body.record;
    const double run_time        = median(sorted(record.corrected()));
    if (!flusher_ || !target_.kernels || !record.gated || !record.gpu.complete || run_time > 1e6
        || record.raw.size() + trials > options_.max_samples)
    {
      return 0;
    }
    const auto read_time = [&](bool after_run) {
      prepare(body);
      const auto untimed = [&] {
        flusher_->queue_lead_in();
        if (after_run)
        {
          launch(body);
        }
      };
      return samples_.take(target_.stream, gate_timeout(body), untimed, [&] { flusher_->queue_spare_read(); });
    };
    series differences;
    while (differences.size() < trials)
    {
      const std::optional<double> clean = read_time(false);
      const std::optional<double> dirty = read_time(true);
      differences.push_back(clean && dirty ? *dirty - *clean : 0);
    }
    const double difference = median(sorted(differences));
    return difference > std::max(1000.0, 0.01 * run_time) ? difference : 0;
  }

  // Ends the run: the runtime's last error is again what a body left. Only the same failure can set most errors.
  CUDA_EVENTS_ABI void finish()
  {
    if (timed_body* const failed = cleared_for_;
        failed != nullptr && failed->record.failure.status != cudaErrorInvalidValue)
    {
      several_ = false;
      set_up(*failed);
      call(*failed, target_.stream);
      synchronize(target_.stream, target_.hooks);
    }
  }

private:
  template <class Call>
  CUDA_EVENTS_ABI void watched(timed_body& body, Call call_user)
  {
    const cudaError_t before = last_error::peek();
    log_.take();
    call_user();
    const cudaError_t logged = log_.take();
    const cudaError_t after  = last_error::peek();
    const bool left_error    = after != before && after != cudaSuccess;
    // In its first call a library may try kernels that do not launch, and choose another.
    const cudaError_t status = left_error ? after : (body.calls > 0 ? logged : cudaSuccess);
    if (status != cudaSuccess && body.record.failure.status == cudaSuccess)
    {
      body.record.failure = last_error::named(status);
    }
    // The next body must not find it: CUB, for one, gives up at any pending error, and would look fast.
    if (left_error && several_)
    {
      last_error::clear();
      cleared_for_ = &body;
    }
  }

  const measure_target& target_;
  sampler& samples_;
  whole_context* context_;
  const measure_options& options_;
  const std::unique_ptr<cache_flusher> flusher_;
  error_log log_;
  timed_body* cleared_for_ = nullptr;
  bool several_;
};

CUDA_EVENTS_END_DETAIL
