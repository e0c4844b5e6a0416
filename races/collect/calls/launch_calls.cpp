#include "launch_calls.h"

#include "kernel_work.h"
#include "ordering_calls.h"

#include <utility>

namespace races
{

struct kernel_launch
{
  stream_info stream;
  CUfunction function; // As the program gave it.
  id site = 0;
  std::optional<kernel_arguments> arguments{}; // If they were needed before the launch.
  std::optional<unmarked_kernel> unmarked{};

  // These are for a marked one.
  launch_slots slots{};
  std::optional<started_kernel> kernel{};
  kernel_ptr dependent{};
  bool has_lingered = false;
};

namespace
{

// A kernel that waits for the end of another's launch never waits for its accesses, but we take it to.
void record_events(collector& tool, const CUlaunchConfig& config, id stream, id site)
{
  for (const CUlaunchAttribute* each = config.attrs; each != config.attrs + config.numAttrs; ++each)
  {
    if (each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT && each->value.programmaticEvent.event != nullptr)
    {
      operation op = make_operation(operation_kind::record, stream, id_of(each->value.programmaticEvent.event), site);
      op.value     = 1;
      tool.has_programmatic_events = true;
      tool.session.emit(std::move(op));
    }
    else if (each->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT
             && each->value.launchCompletionEvent.event != nullptr)
    {
      record_event(tool, stream, each->value.launchCompletionEvent.event, site);
      tool.session.count_unchecked(reason::programmatic);
    }
  }
}

bool allows_overlap(const CUlaunchConfig& config)
{
  return std::any_of(config.attrs, config.attrs + config.numAttrs, [](const CUlaunchAttribute& each) {
    return each.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        && each.value.programmaticStreamSerializationAllowed != 0;
  });
}

// Our lingering kernel can stand in only for the kernel before it in the stream.
void prepare_dependent(collector& tool,
                       bool follows_in_stream,
                       kernel_launch& launch,
                       const std::function<const kernel_arguments&()>& arguments)
{
  launch.dependent = tool.code.load(launch.function, launch.stream.context);
  if (!launch.dependent)
  {
    return tool.session.count_unchecked(reason::programmatic);
  }
  tool.dependents.prepare(launch.stream, *launch.dependent, launch.slots);
  if (launch.dependent->code.may_skip_wait && follows_in_stream)
  {
    launch.has_lingered = tool.dependents.linger(launch.stream, *launch.dependent, arguments().hash(), launch.slots);
  }
  else if (launch.dependent->code.may_skip_wait)
  {
    tool.session.count_unchecked(reason::programmatic);
  }
}

void issue_launch(collector& tool, const CUlaunchConfig& config, kernel_launch& launch)
{
  const launch_details details{launch.site, *launch.arguments, launch.dependent, launch.has_lingered};
  std::vector<pending_kernel> pending;
  if (launch.unmarked && launch.unmarked->code->is_collective)
  {
    issue_collective(tool, launch.stream, std::move(*launch.unmarked), details, pending);
  }
  else if (launch.unmarked)
  {
    issue_kernel(tool, launch.stream, std::move(*launch.unmarked), details);
  }
  else
  {
    const started_kernel kernel = launch.kernel.value_or(started_kernel{});
    tool.code.locate_constants(kernel.code);
    issue_kernel(tool, launch.stream, kernel, details, pending);
  }
  record_events(tool, config, launch.stream.number, launch.site);
  tool.reader.read_when_finished(launch.stream, launch.slots, std::move(pending));
  tool.cupy.add_launch();
}

// The driver launches whatever `function` is when this returns.
after_call launch(collector& tool,
                  const CUlaunchConfig& config,
                  const api_call& call,
                  CUfunction& function,
                  void** pointers,
                  void** extra)
{
  const std::optional<stream_info> stream = tool.streams.running(config.hStream, call);
  if (!stream)
  {
    return locate_captured_node(tool, config.hStream, call);
  }
  const auto launched = std::make_shared<kernel_launch>(kernel_launch{*stream, function, tool.sites.current()});
  const auto arguments =
    [&tool, &launch = *launched, pointers, extra, geometry = geometry_of(config)]() -> const kernel_arguments& {
    if (!launch.arguments)
    {
      launch.arguments.emplace(tool.arguments.inspect(launch.function, pointers, extra)).geometry = geometry;
    }
    return *launch.arguments;
  };
  const bool is_dependent = allows_overlap(config) || (tool.has_programmatic_events && tool.session.with_lock([&] {
                              return tool.session.model().awaits_dependent(stream->number);
                            }));
  if (const kernel_ptr kernel = candidate_for(tool, function, *stream))
  {
    launched->unmarked = leave_unmarked(tool, *stream, kernel, {launched->site, arguments()}, is_dependent);
  }
  if (launched->unmarked && launched->unmarked->code->is_collective)
  {
    // The reader follows only launches that have a slot.
    launched->slots = tool.reader.reserve_slots(*stream, 1, {launched->unmarked->copy, 0});
    if (launched->slots.block.size == 0)
    {
      launched->unmarked.reset();
    }
  }
  if (launched->unmarked)
  {
    function = launched->unmarked->copy;
  }
  else
  {
    const std::uint64_t blocks = std::uint64_t{config.gridDimX} * config.gridDimY * config.gridDimZ;
    launched->slots            = tool.reader.reserve_slots(*stream, 1, {function, __builtin_clzll(blocks | 1U)});
    if (is_dependent)
    {
      prepare_dependent(tool, allows_overlap(config), *launched, arguments);
    }
  }
  this_thread().current_kernel = launched.get();
  return [&tool, &function, config, launched, arguments](bool succeeded) {
    this_thread().current_kernel = nullptr;
    function                     = launched->function;
    if (launched->has_lingered)
    {
      tool.dependents.end_lingering(launched->slots);
    }
    if (!succeeded)
    {
      return tool.reader.return_slots(launched->slots);
    }
    arguments();
    issue_launch(tool, config, *launched);
  };
}

template <class Parameters>
CUlaunchConfig config_of(const Parameters& given)
{
  return {given.gridDimX,
          given.gridDimY,
          given.gridDimZ,
          given.blockDimX,
          given.blockDimY,
          given.blockDimZ,
          given.sharedMemBytes,
          given.hStream,
          nullptr,
          0};
}

template <class Parameters>
after_call launch_plain(collector& tool, Parameters& given, const api_call& call)
{
  return launch(tool, config_of(given), call, given.f, given.kernelParams, given.extra);
}

template <class Parameters>
after_call launch_cooperative(collector& tool, Parameters& given, const api_call& call)
{
  return launch(tool, config_of(given), call, given.f, given.kernelParams, nullptr);
}

template <class Parameters>
after_call launch_configured(collector& tool, Parameters& given, const api_call& call)
{
  return given.config != nullptr ? launch(tool, *given.config, call, given.f, given.kernelParams, given.extra)
                                 : after_call{};
}

template <class Parameters>
after_call set_attribute(collector& tool, const Parameters& given, const api_call&)
{
  return on_success([&] {
    if constexpr (std::is_same_v<Parameters, cuFuncSetAttribute_params>)
    {
      tool.copies.set_attribute(given.hfunc, given.attrib, given.value);
    }
    else
    {
      tool.copies.set_attribute(given.kernel, given.attrib, given.val);
    }
  });
}

// The first parameter is the map. The sanitizer's headers have no structure for these calls.
after_call encode_tensor_map(collector& tool, void* parameters, const api_call&)
{
  return on_success(
    [&tool, encoded = *static_cast<const device::tensor_map* const*>(parameters)] { tool.maps.add_encoded(*encoded); });
}

} // namespace

void launch_begins(collector& tool, const Sanitizer_LaunchData& launch)
{
  kernel_launch* const expected = this_thread().current_kernel;
  if (expected != nullptr && !expected->kernel)
  {
    expected->kernel =
      expected->unmarked ? started_kernel{} : start_kernel(tool, launch, expected->slots, expected->function);
    return;
  }
  tool.reader.assign_slot(launch);
  if (expected != nullptr || !in_handled_call()) // The driver makes some copies with kernels of its own.
  {
    tool.session.count_unchecked(reason::unknown_calls);
  }
}

void add_launch_handlers(call_table& table)
{
  RACES_ON_BOTH(cuLaunchKernel, ptsz, launch_plain);
  RACES_ON_BOTH(cuLaunchKernelEx, ptsz, launch_configured);
  RACES_ON_BOTH(cuLaunchCooperativeKernel, ptsz, launch_cooperative);
  RACES_ON(cuFuncSetAttribute, set_attribute);
  RACES_ON(cuKernelSetAttribute, set_attribute);
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuTensorMapEncodeTiled,
                          SANITIZER_CBID_DRIVER_API_cuTensorMapEncodeIm2col,
                          SANITIZER_CBID_DRIVER_API_cuTensorMapEncodeIm2colWide})
  {
    table.add(call, false, encode_tensor_map);
  }
}

} // namespace races
