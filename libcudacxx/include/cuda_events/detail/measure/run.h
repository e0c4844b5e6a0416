// One run of measure or compare, from the warm-up to the last sample.

#pragma once

#include <cuda_events/detail/measure/cache_flusher.h>
#include <cuda_events/detail/measure/calibration.h>
#include <cuda_events/detail/measure/stopping_rule.h>
#include <cuda_events/detail/measure/validate.h>

#include <random>

CUDA_EVENTS_BEGIN_DETAIL

class measuring_run
{
public:
  // One body, or a baseline and a candidate.
  CUDA_EVENTS_ABI
  measuring_run(::cuda::stream_ref stream, std::vector<stream_function> bodies, const measure_options& options)
      : stream_(stream)
      , bodies_(std::move(bodies))
      , options_(options)
  {
    validate(options);
    refuse_capture(stream.get(), measuring);
    synchronize(stream.get()); // Earlier work would disturb the calibration.
    context owner = context_of(stream.get(), measuring);
    calibration_  = calibration_of(owner);
    if (options.cold_cache)
    {
      flusher_.reset(new cache_flusher{owner}); // NOLINT(modernize-make-unique): std:: templates carry no flavour.
    }
  }

  [[nodiscard]] CUDA_EVENTS_ABI std::vector<run_record> run()
  {
    const time_span host_time = warm_up();
    sampler samples{stream_.get(), time_span{options_.gate_timeout.nanoseconds()} + (2 * host_time)};
    std::vector<run_record> runs = sample(samples);
    // Samples with and without the gate do not mix, so start again.
    return runs.empty() ? sample(samples) : runs;
  }

private:
  using clock = std::chrono::steady_clock;

  CUDA_EVENTS_ABI void prepare() const
  {
    options_.setup(stream_);
    if (flusher_)
    {
      flusher_->flush(stream_.get());
    }
  }

  // Without the gate, since a first launch may load code or grow a stack, and both block behind one. Gives the host
  // time of the last round.
  [[nodiscard]] CUDA_EVENTS_ABI time_span warm_up() const
  {
    time_span host_time{};
    clock::time_point begin = clock::now();
    const time_span duration{options_.warmup_time.nanoseconds()};
    for (std::size_t round = 0; round < options_.warmup_runs || time_span{clock::now() - begin} < duration; ++round)
    {
      host_time = {};
      for (const stream_function& body : bodies_)
      {
        prepare();
        const clock::time_point called = clock::now();
        body(stream_);
        host_time += clock::now() - called;
        synchronize(stream_.get());
      }
      begin = round == 0 ? clock::now() : begin; // The GPU idles while a first call loads or compiles its kernels.
    }
    return host_time;
  }

  // Returns nothing if the gate times out on the way.
  [[nodiscard]] CUDA_EVENTS_ABI std::vector<run_record> sample(sampler& samples) const
  {
    const bool gated = samples.gated();
    const run_record blank{{}, calibration_, gated};
    std::vector<run_record> runs(bodies_.size(), blank);
    stopping_rule rule{options_};
    // The order within a pair is random, so that no periodic disturbance can favour either body.
    std::mt19937 random{static_cast<unsigned>(clock::now().time_since_epoch().count())};

    std::optional<stop_reason> reason;
    while (!reason)
    {
      const std::size_t first = random() % bodies_.size();
      for (std::size_t turn = 0; turn < bodies_.size(); ++turn)
      {
        const std::size_t index = (first + turn) % bodies_.size();
        runs[index].raw.push_back(sample_once(samples, bodies_[index]));
        if (samples.gated() != gated)
        {
          return {};
        }
      }
      reason = rule.should_stop(runs);
    }
    for (run_record& each : runs)
    {
      each.reason = *reason;
    }
    return runs;
  }

  CUDA_EVENTS_ABI double sample_once(sampler& samples, const stream_function& body) const
  {
    if (bodies_.size() > 1 && !flusher_)
    {
      prepare();
      body(stream_); // The cache must be warm with this body's data, not the other's.
      synchronize(stream_.get());
    }
    prepare();
    return samples.take([&] { body(stream_); });
  }

  ::cuda::stream_ref stream_;
  std::vector<stream_function> bodies_;
  const measure_options& options_;
  calibration calibration_;
  std::unique_ptr<cache_flusher> flusher_;
};

// By reference, so that the body is neither copied nor moved.
template <class Body>
stream_function erase_body(Body& body)
{
  static_assert(std::is_convertible_v<std::reference_wrapper<Body>, stream_function>,
                "a body takes the stream to launch on, as a cuda::stream_ref or a cudaStream_t");
  return std::reference_wrapper<Body>{body};
}

CUDA_EVENTS_END_DETAIL
