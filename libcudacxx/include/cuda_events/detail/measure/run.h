// One call of measure, compare or rank, from the first run of a body to the last check.

#pragma once

#include <cuda_events/detail/measure/calibration.h>
#include <cuda_events/detail/measure/graph_builder.h>
#include <cuda_events/detail/measure/loop_timer.h>
#include <cuda_events/detail/measure/sampling.h>
#include <cuda_events/detail/measure/validate.h>

CUDA_EVENTS_BEGIN_DETAIL

class measuring_run
{
public:
  // The options are valid, and each body's name is fit for an error's text.
  CUDA_EVENTS_ABI measuring_run(run_kind kind,
                                cudaStream_t stream,
                                const std::vector<named_body>& bodies,
                                const measure_options& options,
                                const run_hooks& hooks)
      : options_(options)
      , target_(stream, hooks)
      , samples_(target_)
      , records_(bodies.size())
      // NOLINTBEGIN(modernize-make-unique): std:: templates carry no flavour.
      , context_(options.check_unjoined ? new whole_context{target_} : nullptr)
      , runner_(target_, samples_, context_.get(), options, bodies.size() > 1)
      , check_(context_ ? new unjoined_check{target_, samples_, *context_, span_of(options.max_time)} : nullptr)
      , builder_(options.graph_runs != 0 ? new graph_builder{target_, runner_} : nullptr)
      // NOLINTEND(modernize-make-unique)
      , calibrator_(target_, samples_)
      , load_(target_, samples_)
      , rule_(kind, records_, options)
      , sampling_(target_, bodies_, runner_, check_.get(), load_, rule_, options)
      , loops_(target_, runner_, options, bodies.size())
  {
    const measure_environment environment = target_.environment();
    bodies_.reserve(bodies.size());
    for (std::size_t index = 0; index < bodies.size(); ++index)
    {
      records_[index].environment = environment;
      bodies_.push_back({bodies[index].name, bodies[index].body, records_[index]});
    }
  }

  [[nodiscard]] CUDA_EVENTS_ABI std::vector<run_record> run()
  {
    for (timed_body& body : bodies_)
    {
      examine(body);
    }
    warm_up();
    sampling_.wait_for_rested_clock();
    calibrate(sampling_.clock_mhz());
    const bool in_blocks         = sampling_.needs_blocks();
    const bool look_for_overflow = calibrator_.gate_works();
    double empty_launch          = 0;
    do
    {
      start_afresh(in_blocks);
      empty_launch = loops_.empty_launch_time();
    } while (!(in_blocks ? sampling_.in_blocks(look_for_overflow) : sampling_.in_rounds(look_for_overflow)));
    if (!load_.was_quiet() || !calibrator_.still_fits(sampling_.clock_mhz()))
    {
      for (run_record& record : records_)
      {
        record.gpu.overhead = 0;
        record.gpu.complete = false;
      }
    }
    if (!target_.hooks.autotuning)
    {
      time_loops(std::max(empty_launch, loops_.empty_launch_time()));
    }
    runner_.finish();
    rule_.report(true);
    return std::move(records_);
  }

private:
  [[nodiscard]] cudaStream_t stream_for_calls() const noexcept
  {
    return builder_ ? builder_->stream() : target_.stream;
  }

  // What comes before the warm-up, if the options ask for it: the check for unjoined work, and the capture.
  CUDA_EVENTS_ABI void examine(timed_body& body)
  {
    if (builder_)
    {
      builder_->rehearse(body);
    }
    else if (check_)
    {
      // The first call may load code, and only the second shows the host time.
      sampling_.warm_up(body);
      sampling_.warm_up(body);
    }
    if (check_)
    {
      using finding       = unjoined_check::finding;
      cudaStream_t stream = stream_for_calls();
      const finding found = check_->examine(
        stream, runner_.gate_timeout(body), [&] { runner_.set_up(body); }, [&] { runner_.call(body, stream); });
      body.record.unjoined               = body.record.unjoined || found == finding::unjoined;
      body.record.unjoined_check_skipped = found == finding::unknown;
    }
    if (builder_ && !body.record.is_disqualified())
    {
      builder_->build(body, options_.graph_runs);
      for (std::size_t graph = 0; graph < body.graphs.size(); ++graph)
      {
        sampling_.warm_up(body); // The first launch uploads the graph.
      }
    }
  }

  // Without the gate, since a first launch may load code or grow a stack, and both block behind one.
  CUDA_EVENTS_ABI void warm_up()
  {
    host_timer timer;
    for (std::size_t round = 0; round < options_.warmup_runs || timer.elapsed() < span_of(options_.warmup_time);
         ++round)
    {
      for (timed_body& body : bodies_)
      {
        sampling_.warm_up(body);
      }
      timer = round == 0 ? host_timer{} : timer; // The GPU idles while a first call loads or compiles its kernels.
    }
  }

  CUDA_EVENTS_ABI void calibrate(double mhz)
  {
    const calibration found =
      calibrator_.before_sampling(std::max(span_of(options_.max_time), target_.hooks.calibration_time), mhz);
    for (timed_body& body : bodies_)
    {
      body.record.gpu = body.in_graph() ? found.per_run(options_.graph_runs) : found;
      if (body.in_graph())
      {
        builder_->check_for_bypass(body, samples_, found.no_work_threshold);
      }
    }
  }

  CUDA_EVENTS_ABI void time_loops(double empty_launch_in_sampling)
  {
    for (timed_body& body : bodies_)
    {
      body.record.empty_launch = empty_launch_in_sampling;
      body.record.write_back   = body.record.is_disqualified() ? 0 : runner_.write_back_time(body);
    }
    loops_.time_all(bodies_, stream_for_calls());
  }

  // Samples with and without the gate do not mix, so sampling starts again when a body loses it. The others keep it.
  void start_afresh(bool in_blocks)
  {
    rule_.restart();
    load_.restart(calibrator_.in_use());
    for (timed_body& body : bodies_)
    {
      run_record& record = body.record;
      record.raw.clear();
      record.clocks_mhz.clear();
      record.host_times.resize(body.in_graph() ? record.host_times.size() : 0);
      record.slow_clock_samples = 0;
      record.reason             = stop_reason::converged;
      record.in_blocks          = in_blocks;
    }
  }

  const measure_options& options_;
  const measure_target target_;
  sampler samples_;
  std::vector<run_record> records_;
  std::vector<timed_body> bodies_;
  const std::unique_ptr<whole_context> context_;
  body_runner runner_;
  const std::unique_ptr<unjoined_check> check_;
  const std::unique_ptr<graph_builder> builder_;
  calibrator calibrator_;
  load_watch load_;
  stopping_rule rule_;
  sampling sampling_;
  loop_timer loops_;
};

// By reference, so that the body is neither copied nor moved.
template <class Body>
stream_function erase_body(Body& body)
{
  static_assert(std::is_convertible_v<std::reference_wrapper<Body>, stream_function>,
                "a body takes the stream to launch on, as a cuda::stream_ref or a cudaStream_t");
  return std::reference_wrapper<Body>{body};
}

CUDA_EVENTS_BEGIN_FUNCTIONS

inline std::vector<run_record> run_bodies(run_kind kind,
                                          ::cuda::stream_ref stream,
                                          const std::vector<named_body>& bodies,
                                          const measure_options& options,
                                          const run_hooks& hooks = {})
{
  validate(options);
  return measuring_run{kind, stream.get(), bodies, options, hooks}.run();
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
