// measure, compare and rank, on Python's functions.
#include "bindings.h"

#include <cuda_events/measure.h>

namespace bindings
{
namespace
{
// Python has checked the names and the types. An option that is absent keeps its default.
events::measure_options options_from(const nb::dict& given)
{
  events::measure_options options;
  const auto take = [&](const char* name, auto& field) {
    if (given.contains(name))
    {
      field = nb::cast<std::decay_t<decltype(field)>>(given[name]);
    }
  };
  const auto take_time = [&](const char* name, auto& field) {
    if (given.contains(name))
    {
      field = seconds{nb::cast<double>(given[name])};
    }
  };
  take("name", options.name);
  take("parameters", options.parameters);
  take("cold_cache", options.cold_cache);
  take("check_unjoined", options.check_unjoined);
  take("graph_runs", options.graph_runs);
  take("warmup_runs", options.warmup_runs);
  take("target_noise", options.target_noise);
  take("min_samples", options.min_samples);
  take("max_samples", options.max_samples);
  take("bytes", options.bytes);
  take("items", options.items);
  take("flops", options.flops);
  take_time("warmup_time", options.warmup_time);
  take_time("resolution", options.resolution);
  take_time("min_time", options.min_time);
  take_time("max_time", options.max_time);
  take_time("gate_timeout", options.gate_timeout);
  std::string clocks;
  take("clocks", clocks);
  for (const auto state : {events::clock_state::sustained, events::clock_state::current})
  {
    options.clocks = clocks == detail::name_of(state) ? state : options.clocks;
  }
  return options;
}

void validate(const nb::dict& given)
{
  events::measure_options options = options_from(given);
  if (given.contains("setup"))
  {
    options.setup = [](cudaStream_t) {};
  }
  try
  {
    detail::validate(options);
  }
  catch (const events::event_error& error)
  {
    constexpr std::string_view before_name = "measure_options::";
    const std::string_view text            = error.what();
    throw nb::value_error(&text[text.find(before_name) + before_name.size()]);
  }
}

std::uintptr_t number_of(cudaStream_t stream) noexcept
{
  return reinterpret_cast<std::uintptr_t>(stream);
}

// The C++ progress line, which is also cleared if an exception ends the run.
class progress_line
{
public:
  progress_line() = default;

  progress_line(const progress_line&)            = delete;
  progress_line& operator=(const progress_line&) = delete;

  ~progress_line()
  {
    events::terminal_progress({0, longest_, {}, 0, true});
  }

  void show(const events::measure_progress& progress)
  {
    longest_ = std::max(longest_, progress.elapsed);
    events::terminal_progress(progress);
  }

private:
  detail::nanoseconds longest_{};
};

// The JSON, the printed text, each warning's name and text, and each measurement's launch error, disqualification and
// text.
using outcome = std::tuple<std::string,
                           std::string,
                           std::vector<std::pair<std::string, std::string>>,
                           std::vector<std::tuple<int, bool, std::string>>>;

template <class Result>
outcome outcome_of(const Result& result, const detail::wording& words)
{
  outcome made{detail::result_json(result), detail::report(result, words), {}, {}};
  const std::vector<detail::labelled_result> sides = detail::labelled(result);
  for (const auto& [warning, text] : detail::warnings_to_tell(sides, words))
  {
    std::get<2>(made).emplace_back(detail::name_of(warning), text);
  }
  for (const auto& [label, side] : sides)
  {
    std::get<3>(made).emplace_back(side->launch_error(), side->disqualified(), detail::report(*side, words));
  }
  return made;
}

using python_bodies = std::vector<std::pair<std::string, nb::handle>>;

// The functions of `given` are borrowed from the caller's dictionary.
struct python_hooks
{
  nb::handle setup;
  nb::handle progress;
  nb::handle begin_capture;
  nb::handle end_capture;

  explicit python_hooks(const nb::dict& given)
      : setup(find(given, "setup"))
      , progress(find(given, "progress"))
      , begin_capture(find(given, "begin_capture"))
      , end_capture(find(given, "end_capture"))
  {}

  static nb::handle find(const nb::dict& given, const char* name)
  {
    return PyDict_GetItemString(given.ptr(), name);
  }
};

std::vector<detail::run_record> run_bodies(detail::run_kind kind,
                                           const python_stream& stream,
                                           const python_bodies& bodies,
                                           events::measure_options options,
                                           const nb::dict& given)
{
  const python_hooks python{given};
  detail::run_hooks hooks;
  hooks.autotuning = given.contains("autotuning");
  if (given.contains("capture_streams"))
  {
    for (const std::uintptr_t handle : nb::cast<std::vector<std::uintptr_t>>(given["capture_streams"]))
    {
      hooks.capture_streams.push_back(reinterpret_cast<cudaStream_t>(handle)); // NOLINT(performance-no-int-to-ptr)
    }
  }
  const released_gil gil;

  if (python.setup.is_valid())
  {
    options.setup = [&](cudaStream_t on) { gil.call(python.setup, number_of(on)); };
  }
  progress_line line;
  if (python.progress.ptr() == Py_True)
  {
    options.progress = [&](const events::measure_progress& now) { line.show(now); };
  }
  else if (python.progress.is_valid() && python.progress.ptr() != Py_False)
  {
    options.progress = [&](const events::measure_progress& now) {
      gil.call(python.progress, now.samples, now.elapsed.count(), now.median.count(), now.noise, now.done);
    };
  }

  // do_bench has a short max_time. On a loaded host, its first configurations would lose by the overhead.
  hooks.calibration_time = std::chrono::seconds{1};
  hooks.poll             = [&] { gil.check_signals(); };
  if (python.begin_capture.is_valid())
  {
    hooks.begin_capture = [&](cudaStream_t on) { gil.call(python.begin_capture, number_of(on)); };
    hooks.end_capture   = [&] { gil.call(python.end_capture); };
  }

  std::vector<bool> worked_elsewhere(bodies.size());
  std::vector<events::named_body> named;
  for (std::size_t index = 0; index < bodies.size(); ++index)
  {
    const std::string& name = bodies[index].first;
    named.push_back({kind == detail::run_kind::rank ? "the variant " + detail::json_string(name) : "the " + name,
                     [&, index](cudaStream_t on) {
                       if (gil.call(bodies[index].second, number_of(on)))
                       {
                         worked_elsewhere[index] = true;
                       }
                     }});
  }
  std::vector<detail::run_record> runs = detail::run_bodies(kind, stream_scope{stream}.get(), named, options, hooks);
  for (std::size_t index = 0; index < runs.size(); ++index)
  {
    runs[index].unjoined = runs[index].unjoined || (worked_elsewhere[index] && !runs[index].is_disqualified());
  }
  return runs;
}

outcome run(std::string_view kind,
            const python_stream& stream,
            const python_bodies& bodies,
            const nb::dict& given,
            const detail::wording& words)
{
  using access                          = detail::access;
  const events::measure_options options = options_from(given);
  if (kind == "measure")
  {
    const auto runs = run_bodies(detail::run_kind::measure, stream, bodies, options, given);
    return outcome_of(access::make<events::measurement>(runs.front(), options), words);
  }
  if (kind == "compare")
  {
    const auto runs = run_bodies(detail::run_kind::compare, stream, bodies, options, given);
    return outcome_of(access::make<events::comparison>(runs.front(), runs.back(), options), words);
  }
  std::vector<std::string> names(bodies.size());
  std::transform(bodies.begin(), bodies.end(), names.begin(), [](const auto& body) { return body.first; });
  const auto runs = run_bodies(detail::run_kind::rank, stream, bodies, options, given);
  return outcome_of(access::make<events::ranking>(names, runs, options), words);
}
} // namespace

void bind_measure(nb::module_& module)
{
  module.def("validate", validate);
  module.def("run", run);
  module.def("collect",
             [](bool is_named, const std::string& json) { detail::collect(is_named, [&] { return json; }); });
  module.def("quantile", [](const detail::series& samples, double fraction) {
    return detail::to_nanoseconds(detail::quantile(detail::sorted(samples), fraction)).count();
  });
  module.def("duration_text", [](std::int64_t count) { return detail::duration_text(detail::nanoseconds{count}); });
}
} // namespace bindings
