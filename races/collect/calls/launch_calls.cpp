#include "launch_calls.h"

#include "ordering_calls.h"

#include <utility>

namespace races
{

struct kernel_launch
{
  launch_slots slots;
  std::optional<started_kernel> kernel;
};

namespace
{

void apply_attributes(collector& tool, const CUlaunchConfig& config, id stream, id site)
{
  for (const CUlaunchAttribute* each = config.attrs; each != config.attrs + config.numAttrs; ++each)
  {
    CUevent event = each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ? each->value.programmaticEvent.event : nullptr;
    event = each->id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT ? each->value.launchCompletionEvent.event : event;
    if (event != nullptr)
    {
      record_event(tool, stream, event, site);
    }
    if (event != nullptr
        || (each->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            && each->value.programmaticStreamSerializationAllowed != 0))
    {
      tool.session.count_unchecked(reason::programmatic);
    }
  }
}

after_call launch(collector& tool,
                  const CUlaunchConfig& config,
                  const api_call& call,
                  CUfunction function,
                  void** pointers,
                  void** extra)
{
  const std::optional<stream_info> stream = tool.streams.running(config.hStream, call);
  if (!stream)
  {
    return locate_captured_node(tool, config.hStream, call);
  }
  const std::uint64_t blocks = std::uint64_t{config.gridDimX} * config.gridDimY * config.gridDimZ;
  const launch_kind kind{function, __builtin_clzll(blocks | 1U)};
  const auto launched =
    std::make_shared<kernel_launch>(kernel_launch{tool.reader.reserve_slots(*stream, 1, kind), std::nullopt});
  this_thread().current_kernel = launched.get();
  return [=, &tool](bool succeeded) {
    this_thread().current_kernel = nullptr;
    const auto& [slots, kernel]  = *launched;
    if (!succeeded)
    {
      return tool.reader.return_slots(slots);
    }
    const id site = tool.sites.current();
    std::vector<pending_kernel> pending;
    issue_kernel(tool,
                 *stream,
                 site,
                 kernel.value_or(started_kernel{}),
                 tool.arguments.inspect(function, pointers, extra),
                 pending);
    apply_attributes(tool, config, stream->number, site);
    tool.reader.read_when_finished(*stream, slots, std::move(pending));
  };
}

template <class Parameters>
CUlaunchConfig config_of(const Parameters& given)
{
  CUlaunchConfig config{};
  config.gridDimX = given.gridDimX;
  config.gridDimY = given.gridDimY;
  config.gridDimZ = given.gridDimZ;
  config.hStream  = given.hStream;
  return config;
}

template <class Parameters>
after_call launch_plain(collector& tool, const Parameters& given, const api_call& call)
{
  return launch(tool, config_of(given), call, given.f, given.kernelParams, given.extra);
}

template <class Parameters>
after_call launch_cooperative(collector& tool, const Parameters& given, const api_call& call)
{
  return launch(tool, config_of(given), call, given.f, given.kernelParams, nullptr);
}

template <class Parameters>
after_call launch_configured(collector& tool, const Parameters& given, const api_call& call)
{
  return given.config != nullptr ? launch(tool, *given.config, call, given.f, given.kernelParams, given.extra)
                                 : after_call{};
}

// The first parameter is the map. The sanitizer's headers have no structure for these calls.
after_call encode_tensor_map(collector& tool, void* parameters, const api_call&)
{
  return on_success(
    [&tool, encoded = *static_cast<const device::tensor_map* const*>(parameters)] { tool.maps.add_encoded(*encoded); });
}

} // namespace

started_kernel start_kernel(collector& tool, const Sanitizer_LaunchData& launch, launch_slots slots)
{
  const std::uint32_t slot = tool.reader.assign_slot(launch, slots);
  const bool is_patched    = tool.patches.is_patched(launch.module);
  const char* const name   = launch.functionName != nullptr ? launch.functionName : "";
  return {tool.session.name(name),
          is_patched ? slot : 0,
          is_patched && slots.block.size == 0 ? reason::gpu_memory : reason::unpatched,
          is_collective(name)};
}

void issue_kernel(collector& tool,
                  const stream_info& stream,
                  id site,
                  const started_kernel& kernel,
                  const kernel_arguments& arguments,
                  std::vector<pending_kernel>& pending)
{
  const auto lock = tool.session.lock();
  operation op =
    make_operation(operation_kind::work, stream.number, kernel.slot != 0 ? tool.session.new_id() : 0, site);
  op.name  = kernel.name;
  op.range = tool.ranges.current();
  if (kernel.slot != 0)
  {
    pending.push_back({op.object, kernel.slot, arguments.maps, stream.context, kernel.is_collective});
  }
  else
  {
    tool.session.count_unchecked(kernel.obstacle);
  }
  // It may write the pinned memory that it is given, perhaps to tell the host that earlier work is over.
  const std::vector<byte_range> pinned = kernel.is_collective ? std::vector<byte_range>{} : arguments.pinned;
  for (const byte_range range : pinned)
  {
    if (kernel.slot != 0 && tool.flags.watch_for_kernel(range))
    {
      op.accesses.push_back({access_kind::read, range, nullptr});
    }
  }
  tool.session.emit(std::move(op));
  for (const byte_range range : pinned)
  {
    tool.watch.add_gpu_write(range);
    tool.flags.add_setter(stream.number, range.begin);
  }
}

void launch_begins(collector& tool, const Sanitizer_LaunchData& launch)
{
  kernel_launch* const expected = this_thread().current_kernel;
  if (expected != nullptr && !expected->kernel)
  {
    expected->kernel = start_kernel(tool, launch, expected->slots);
    return;
  }
  tool.reader.assign_slot(launch);
  if (expected != nullptr || !in_handled_call()) // The driver makes some copies with kernels of its own.
  {
    tool.session.count_unchecked(reason::unknown_calls);
  }
}

void receive_footprint(collector& tool, const pending_kernel& kernel, kernel_marks& marks)
{
  operation op = make_operation(operation_kind::footprint, 0, kernel.number);
  op.accesses  = std::move(marks.accesses);
  tool.collectives.remove_own_memory(op.accesses);
  if (kernel.is_collective)
  {
    tool.collectives.keep_buffers(op.accesses, kernel.context);
  }
  tool.watch.add_kernel_footprint(op.accesses);
  tool.maps.add_accesses(kernel.maps, marks, op);
  if (marks.status.table_full)
  {
    tool.session.count_unchecked(reason::gpu_memory);
  }
  tool.session.emit(std::move(op));
}

void add_launch_handlers(call_table& table)
{
  RACES_ON_BOTH(cuLaunchKernel, ptsz, launch_plain);
  RACES_ON_BOTH(cuLaunchKernelEx, ptsz, launch_configured);
  RACES_ON_BOTH(cuLaunchCooperativeKernel, ptsz, launch_cooperative);
  for (const auto call : {SANITIZER_CBID_DRIVER_API_cuTensorMapEncodeTiled,
                          SANITIZER_CBID_DRIVER_API_cuTensorMapEncodeIm2col,
                          SANITIZER_CBID_DRIVER_API_cuTensorMapEncodeIm2colWide})
  {
    table.add(call, false, encode_tensor_map);
  }
}

} // namespace races
