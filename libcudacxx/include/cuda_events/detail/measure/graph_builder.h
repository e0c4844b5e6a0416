// Captures many runs of a body into a graph, for measure_options::graph_runs.

#pragma once

#include <cuda_events/detail/driver/catching.h>
#include <cuda_events/detail/measure/body_runner.h>

CUDA_EVENTS_BEGIN_DETAIL

// It captures on a private stream: the legacy stream cannot be captured, and other threads may be using the user's.
class graph_builder
{
public:
  CUDA_EVENTS_ABI graph_builder(const measure_target& target, body_runner& runner)
      : target_(target)
      , runner_(runner)
      , stream_(borrow_stream(target), stream_returner{&target.cache})
  {
    const context_scope scope{target.ctx.handle, operation};
    const relaxed_capture_scope relaxed{operation};
    // The kernels take their priority and their window of persisting memory from the stream that captures them.
    check_status(driver::stream_copy_attributes(stream(), explicit_stream(target.stream, operation)), operation);
  }

  [[nodiscard]] cudaStream_t stream() const noexcept
  {
    return stream_.get();
  }

  // Plain runs on the private stream. They give the host time, and let libraries allocate what they keep for a stream.
  CUDA_EVENTS_ABI void rehearse(timed_body& body)
  {
    for (const host_timer timer; body.calls < 3 || (body.calls < 25 && timer.elapsed() < std::chrono::milliseconds{2});)
    {
      body.host_time = runner_.call(body, stream());
      body.record.host_times.push_back(static_cast<double>(body.host_time.count()));
      synchronize(stream(), target_.hooks);
    }
  }

  // Leaves the body without graphs if one of its launches fails. A body may alternate between two phases, so an odd
  // number of runs takes two graphs, which are launched in turn.
  CUDA_EVENTS_ABI void build(timed_body& body, std::size_t runs)
  {
    std::vector<owned_graph_exec> built;
    while (built.size() < 1 + (runs % 2))
    {
      const owned_graph graph = capture(body, runs);
      if (!graph)
      {
        return;
      }
      const context_scope scope{target_.ctx.handle, operation};
      const relaxed_capture_scope relaxed{operation};
      std::size_t nodes = 0;
      check_status(driver::graph_nodes(graph.get(), nullptr, &nodes), operation);
      body.record.empty_graph  = nodes == 0 && (built.empty() || body.record.empty_graph);
      cudaGraphExec_t instance = nullptr;
      // Memory that the body allocates and keeps would make a second launch fail.
      check_status(driver::graph_instantiate(&instance, graph.get(), cudaGraphInstantiateFlagAutoFreeOnLaunch),
                   operation);
      built.push_back(owned_graph_exec{instance});
    }
    body.graphs = std::move(built);
  }

  // Looks for work that the body puts on the measured stream whichever stream it is given, as through a cuBLAS handle
  // that is bound to it. The graph lacks that work. Load delays the events too, so a trial counts only between two
  // controls that are on time.
  CUDA_EVENTS_ABI void check_for_bypass(timed_body& body, sampler& samples, double no_work_threshold)
  {
    const time_span timeout = runner_.gate_timeout(body) + time_span{8 * median(sorted(body.record.host_times))};
    const auto is_idle      = [&](auto work) {
      return samples.take(target_.stream, timeout, work).value_or(HUGE_VAL) < no_work_threshold;
    };
    const host_timer timer;
    int late = 0;
    for (int attempt = 0; late < 5 && (attempt < 8 || timer.elapsed() < std::chrono::milliseconds{20}); ++attempt)
    {
      if (!is_idle([] {}))
      {
        continue;
      }
      if (is_idle([&] { capture(body, 2); }))
      {
        return;
      }
      late += is_idle([] {}) ? 1 : 0;
    }
    (late == 5 ? body.record.unjoined : body.record.unjoined_check_skipped) = true;
  }

private:
  static constexpr const char* operation = "capture a graph for measure_options::graph_runs";

  struct stream_returner
  {
    context_cache* cache;

    void operator()(cudaStream_t stream) const noexcept
    {
      cache->update([stream](context_cache::contents& kept) { kept.idle_capture_streams.push_back(stream); });
    }
  };

  CUDA_EVENTS_ABI static cudaStream_t borrow_stream(const measure_target& target)
  {
    cudaStream_t stream = nullptr;
    target.cache.update([&](context_cache::contents& kept) {
      if (!kept.idle_capture_streams.empty())
      {
        stream = kept.idle_capture_streams.back();
        kept.idle_capture_streams.pop_back();
      }
    });
    return stream != nullptr ? stream : create_stream(target.ctx.handle, 0);
  }

  // Null if a launch fails.
  CUDA_EVENTS_ABI owned_graph capture(timed_body& body, std::size_t runs)
  {
    const launch_failure before     = body.record.failure;
    stream_capture running          = begin_capture();
    const std::exception_ptr thrown = error_of([&] {
      for (std::size_t run = 0; run < runs && is_valid(); ++run)
      {
        runner_.call(body, stream());
      }
    });
    owned_graph graph;
    const result outcome = running.end(graph);
    end_framework_capture();
    // What a capture forbids is no failed launch, and the body may have thrown because of it.
    const cudaError_t left   = body.record.failure.status;
    const bool launch_failed = left != before.status && (left < cudaErrorStreamCaptureUnsupported);
#if CUDA_EVENTS_EXCEPTIONS
    if (thrown && (launch_failed || outcome.status != cudaErrorStreamCaptureInvalidated))
    {
      std::rethrow_exception(thrown);
    }
#endif
    if (outcome.status != cudaSuccess && !launch_failed)
    {
      const std::string cause = body.name
                              + (outcome.status == cudaErrorStreamCaptureUnjoined
                                   ? " forked to another stream and did not join it again"
                                   : " did what a capture forbids, such as to synchronise, query or allocate");
      fail(outcome, operation, cause.c_str());
    }
    return launch_failed ? nullptr : std::move(graph);
  }

  [[nodiscard]] CUDA_EVENTS_ABI stream_capture begin_capture() const
  {
    if (!target_.hooks.begin_capture)
    {
      return stream_capture{stream(), operation};
    }
    target_.hooks.begin_capture(stream());
    return stream_capture{stream()};
  }

  // The framework never sees a failed capture, from which PyTorch's allocator and generators do not recover.
  CUDA_EVENTS_ABI void end_framework_capture() const
  {
    if (target_.hooks.end_capture)
    {
      check_status(driver::capture_begin(stream(), cudaStreamCaptureModeThreadLocal), operation);
      if (target_.kernels)
      {
        target_.kernels.launch_empty(stream()); // PyTorch warns of an empty graph.
      }
      target_.hooks.end_capture();
    }
  }

  [[nodiscard]] CUDA_EVENTS_ABI bool is_valid() const
  {
    return ask_stream(driver::capture_status, stream(), operation) == cudaStreamCaptureStatusActive;
  }

  const measure_target& target_;
  body_runner& runner_;
  std::unique_ptr<std::remove_pointer_t<cudaStream_t>, stream_returner> stream_;
};

CUDA_EVENTS_END_DETAIL
