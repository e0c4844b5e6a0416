#include "launch_calls.h"

#include "ordering_calls.h"

#include <utility>

namespace races
{

struct kernel_launch
{
  launch_slots slots;
  std::optional<started_kernel> kernel{};
  kernel_ptr dependent{};
  std::optional<kernel_arguments> arguments{}; // If they were needed before the launch.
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
                       const stream_info& stream,
                       CUfunction function,
                       bool follows_in_stream,
                       kernel_launch& launch,
                       const std::function<kernel_arguments()>& inspect)
{
  launch.dependent = tool.code.load(function, stream.context);
  if (!launch.dependent)
  {
    return tool.session.count_unchecked(reason::programmatic);
  }
  tool.dependents.prepare(stream, *launch.dependent, launch.slots);
  if (launch.dependent->code.may_skip_wait && follows_in_stream)
  {
    launch.arguments    = inspect();
    launch.has_lingered = tool.dependents.linger(stream, *launch.dependent, launch.arguments->hash, launch.slots);
  }
  else if (launch.dependent->code.may_skip_wait)
  {
    tool.session.count_unchecked(reason::programmatic);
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
  const auto launched = std::make_shared<kernel_launch>(kernel_launch{tool.reader.reserve_slots(*stream, 1, kind)});
  const auto inspect  = [=, &tool] { return tool.arguments.inspect(function, pointers, extra); };
  if (allows_overlap(config)
      || tool.session.with_lock([&] { return tool.session.model.awaits_dependent(stream->number); }))
  {
    prepare_dependent(tool, *stream, function, allows_overlap(config), *launched, inspect);
  }
  this_thread().current_kernel = launched.get();
  return [=, &tool](bool succeeded) {
    this_thread().current_kernel = nullptr;
    if (launched->has_lingered)
    {
      tool.dependents.end_lingering(launched->slots);
    }
    if (!succeeded)
    {
      return tool.reader.return_slots(launched->slots);
    }
    const id site                    = tool.sites.current();
    const started_kernel kernel      = launched->kernel.value_or(started_kernel{});
    const kernel_arguments arguments = launched->arguments ? std::move(*launched->arguments) : inspect();
    tool.code.locate_constants(kernel.code);
    std::vector<pending_kernel> pending;
    issue_kernel(tool, *stream, kernel, {site, arguments, launched->dependent, launched->has_lingered}, pending);
    record_events(tool, config, stream->number, site);
    tool.reader.read_when_finished(*stream, launched->slots, std::move(pending));
    tool.cupy.add_launch();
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
          is_collective(name),
          tool.code.find(launch)};
}

void issue_kernel(collector& tool,
                  const stream_info& stream,
                  const started_kernel& kernel,
                  const launch_details& launch,
                  std::vector<pending_kernel>& pending)
{
  const auto lock = tool.session.lock();
  operation op =
    make_operation(operation_kind::work, stream.number, kernel.slot != 0 ? tool.session.new_id() : 0, launch.site);
  op.name   = kernel.name;
  op.range  = tool.ranges.current();
  op.traits = kernel.code ? kernel.code->code.traits : may_poll | spins;
  op.traits =
    launch.dependent ? op.traits | is_dependent : op.traits & ~(has_early_part | never_waits | triggers_early);
  op.traits |= launch.has_lingered && (op.traits & has_early_part) == 0 ? has_early_part | may_skip_wait : 0;

  // NCCL orders its own use of the host's memory.
  std::vector<std::uint64_t> shared;
  std::copy_if(launch.arguments.pointers.begin(),
               launch.arguments.pointers.end(),
               std::back_inserter(shared),
               [&](std::uint64_t pointer) { return !kernel.is_collective && tool.memory.shared_allocation(pointer); });
  const bool can_watch = launch.can_watch && kernel.slot != 0 && !kernel.is_collective;
  const std::vector<byte_range> watched =
    can_watch ? tool.kernels.watch(shared, kernel.name, !kernel.code || kernel.code->code.may_follow_pointers)
              : std::vector<byte_range>{};
  for (const byte_range range : watched)
  {
    op.accesses.push_back({access_kind::read, range, nullptr});
  }
  const id number = op.object;
  tool.session.emit(std::move(op));
  const position place = tool.session.model.latest();
  tool.kernels.add_user(watched, place);
  if (kernel.slot != 0)
  {
    pending.push_back({number,
                       kernel.slot,
                       launch.arguments.maps,
                       stream.context,
                       kernel.is_collective,
                       kernel.name,
                       shared,
                       place,
                       watched,
                       kernel.code,
                       launch.dependent,
                       launch.has_lingered ? launch.arguments.hash : 0});
  }
  else
  {
    tool.session.count_unchecked(kernel.obstacle);
  }

  // It may write the memory that it is given, perhaps to tell the host that earlier work is over.
  for (const std::uint64_t pointer : shared)
  {
    const std::optional<live_allocation> pinned = tool.memory.pinned_allocation(pointer);
    if (pinned)
    {
      tool.watch.add_gpu_write(pinned->range);
    }
    if (pinned
        && std::none_of(watched.begin(), watched.end(), [&](byte_range each) { return each.contains(pinned->range); }))
    {
      tool.watch.drop_watches_before(*tool.session.event_after_stream(stream.number));
    }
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

void receive_footprint(collector& tool, const pending_kernel& kernel, kernel_marks& marks, kernel_marks& early)
{
  const auto receive = [&](footprint& accesses) {
    tool.collectives.remove_own_memory(accesses);
    if (kernel.is_collective)
    {
      tool.collectives.keep_buffers(accesses, kernel.context);
    }
    tool.kernels.add_footprint(kernel, accesses);
  };
  receive(marks.accesses);
  if (!early.accesses.empty())
  {
    receive(early.accesses);
  }
  marks.loaded_maps.insert(marks.loaded_maps.end(), early.loaded_maps.begin(), early.loaded_maps.end());
  std::sort(marks.loaded_maps.begin(), marks.loaded_maps.end());
  marks.loaded_maps.erase(std::unique(marks.loaded_maps.begin(), marks.loaded_maps.end()), marks.loaded_maps.end());
  marks.status.unknown_access |= early.status.unknown_access;
  marks.status.table_full |= early.status.table_full;
  if (marks.status.table_full)
  {
    tool.session.count_unchecked(reason::gpu_memory);
  }

  // What a kernel stores through a tensor map is inferred from all else that it has touched.
  operation op = make_operation(operation_kind::footprint, 0, kernel.number);
  op.traits    = marks.status.has_system_store ? system_stores : 0;
  op.accesses  = std::move(marks.accesses);
  op.accesses.insert(op.accesses.begin(), early.accesses.begin(), early.accesses.end());
  tool.maps.add_accesses(kernel.maps, marks, op);
  op.accesses.erase(op.accesses.begin(), op.accesses.begin() + static_cast<std::ptrdiff_t>(early.accesses.size()));

  tool.dependents.add_footprint(kernel, std::move(early.accesses), op.accesses, early.bounds);
  if (kernel.code)
  {
    tool.code.add_constant_reads(*kernel.code, op.accesses);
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
