#include "kernel_work.h"

#include <utility>

namespace races
{
namespace
{

launch_origin origin_of(id site, id name, const kernel_ptr& code, bool is_dependent)
{
  if (!code)
  {
    return {site, name, 0, is_dependent, may_poll | spins, nullptr};
  }
  return {site, name, code->module->number, is_dependent, code->code.traits, code->inputs ? &*code->inputs : nullptr};
}

operation work_of(collector& tool, const stream_info& stream, const launch_origin& origin)
{
  this_thread().has_worked = true;

  operation op = make_operation(operation_kind::work, stream.number, 0, origin.site);
  op.name      = origin.name;
  op.range     = tool.ranges.current();
  op.traits    = origin.is_dependent ? origin.traits | is_dependent
                                     : origin.traits & ~(has_early_part | never_waits | triggers_early);
  return op;
}

// `kernel.pointers` are its arguments that point to the host's memory. This fills in its place, and what is watched.
void emit_with_watches(collector& tool, operation op, pending_kernel& kernel, bool can_watch, bool may_follow_pointers)
{
  if (can_watch)
  {
    kernel.watched = tool.kernels.watch(kernel.pointers, kernel.name, may_follow_pointers);
  }
  for (const byte_range range : kernel.watched)
  {
    op.accesses.push_back({access_kind::read, range, nullptr});
  }
  const id stream = op.stream;
  op.object       = kernel.number;
  kernel.site     = op.site;
  tool.session.emit(std::move(op));
  kernel.place = tool.session.model().latest();
  tool.kernels.add_user(kernel.watched, kernel.place);

  // It may write the memory that it is given, perhaps to tell the host that earlier work is over.
  for (const std::uint64_t pointer : kernel.pointers)
  {
    const std::optional<live_allocation> pinned = tool.memory.pinned_allocation(pointer);
    if (pinned)
    {
      tool.watch.add_gpu_write(pinned->range);
    }
    if (pinned && std::none_of(kernel.watched.begin(), kernel.watched.end(), [&](byte_range each) {
          return each.contains(pinned->range);
        }))
    {
      tool.watch.drop_watches_before(*tool.session.event_after_stream(stream));
    }
  }
}

} // namespace

kernel_ptr candidate_for(collector& tool, CUfunction handle, const stream_info& stream)
{
  return tool.code.launched_as(handle, stream.context);
}

std::optional<unmarked_kernel> leave_unmarked(collector& tool,
                                              const stream_info& stream,
                                              const kernel_ptr& kernel,
                                              const launch_details& launch,
                                              bool is_dependent,
                                              bool takes_spot_check)
{
  std::optional<predicted_footprint> predicted =
    tool.selection.predict(origin_of(launch.site, kernel->model_name, kernel, is_dependent),
                           launch.arguments,
                           stream.number,
                           takes_spot_check);
  // NCCL may also pass its work in a queue of its own, so a collective is never guessed.
  const bool is_usable = predicted && (!kernel->is_collective || (predicted->is_same && predicted->shared.empty()));
  CUfunction copy      = is_usable ? tool.copies.copy_of(*kernel) : nullptr;
  if (copy == nullptr)
  {
    return std::nullopt;
  }
  return unmarked_kernel{kernel, copy, is_dependent, std::move(*predicted)};
}

started_kernel start_kernel(collector& tool, const Sanitizer_LaunchData& launch, launch_slots slots, CUfunction handle)
{
  const std::uint32_t slot = tool.reader.assign_slot(launch, slots);
  const bool is_patched    = tool.patches.is_patched(launch.module);
  const char* const name   = launch.functionName != nullptr ? launch.functionName : "";
  const kernel_ptr code    = tool.code.find(launch);
  const bool is_nccls      = is_collective(name);
  // The variables of NCCL's module are tables of its own functions, which a copy has too.
  if (code && (code->code.runs_in_copy || is_nccls) && !tool.options.mark_all)
  {
    tool.session.with_lock([&] { return code->is_collective = is_nccls; });
    tool.copies.analyse(*code);
    if (handle != nullptr)
    {
      tool.code.add_handle(handle, launch.context, code);
    }
  }
  return {code ? code->model_name : tool.session.name(name),
          is_patched ? slot : 0,
          is_patched && slots.block.size == 0 ? reason::gpu_memory : reason::unpatched,
          is_nccls,
          code};
}

void issue_kernel(collector& tool,
                  const stream_info& stream,
                  const started_kernel& kernel,
                  const launch_details& launch,
                  std::vector<pending_kernel>& pending)
{
  const auto lock            = tool.session.lock();
  const launch_origin origin = origin_of(launch.site, kernel.name, kernel.code, launch.dependent != nullptr);
  operation op               = work_of(tool, stream, origin);
  op.traits |= launch.has_lingered && (op.traits & has_early_part) == 0 ? has_early_part | may_skip_wait : 0;

  pending_kernel issued{kernel.slot != 0 ? tool.session.new_id() : 0,
                        kernel.slot,
                        tool.maps.find_in(launch.arguments.bytes),
                        stream.context,
                        kernel.is_collective,
                        kernel.name,
                        {}};
  issued.code         = kernel.code;
  issued.dependent    = launch.dependent;
  issued.lingered_for = launch.has_lingered ? launch.arguments.hash() : 0;
  for (const pointer_argument& each : launch.arguments.pointers)
  {
    // NCCL orders its own use of the host's memory.
    if (!kernel.is_collective && tool.memory.shared_allocation(each.address))
    {
      issued.pointers.push_back(each.address);
    }
  }
  const auto emit = [&] {
    const bool can_watch = launch.can_watch && kernel.slot != 0 && !kernel.is_collective;
    emit_with_watches(tool, std::move(op), issued, can_watch, !kernel.code || kernel.code->code.may_follow_pointers);
  };
  if (tool.options.mark_all || kernel.slot == 0)
  {
    emit();
  }
  else
  {
    issued.lesson = tool.selection.add_marked(origin, launch.arguments, stream.number, std::cref(emit));
  }
  if (kernel.slot == 0)
  {
    return tool.session.count_unchecked(kernel.obstacle);
  }
  pending.push_back(std::move(issued));
}

void issue_collective(collector& tool,
                      const stream_info& stream,
                      unmarked_kernel kernel,
                      const launch_details& launch,
                      std::vector<pending_kernel>& pending)
{
  const auto lock = tool.session.lock();
  operation op =
    work_of(tool, stream, origin_of(launch.site, kernel.code->model_name, kernel.code, kernel.is_dependent));
  op.traits = (op.traits & ~has_early_part) | is_remembered;
  pending_kernel issued{tool.session.new_id(), 0, {}, stream.context, true, op.name, {}};
  emit_with_watches(tool, std::move(op), issued, false, false);
  tool.selection.add_unmarked(kernel.predicted, stream.number);
  tool.session.count_unchecked(reason::collectives,
                               kernel.predicted.has_unseen_buffers || tool.collectives.shares_buffers() ? 1 : 0);
  issued.remembered = std::move(kernel.predicted.accesses);
  pending.push_back(std::move(issued));
}

void issue_kernel(collector& tool, const stream_info& stream, unmarked_kernel kernel, const launch_details& launch)
{
  const auto lock            = tool.session.lock();
  const launch_origin origin = origin_of(launch.site, kernel.code->model_name, kernel.code, kernel.is_dependent);
  const bool uses_host       = !kernel.predicted.shared.empty();
  if (kernel.is_dependent && kernel.code->code.may_skip_wait && !kernel.predicted.is_same)
  {
    tool.session.count_unchecked(reason::programmatic);
  }
  auto issue = [&tool,
                context   = stream.context,
                can_watch = launch.can_watch,
                op        = work_of(tool, stream, origin),
                predicted = std::move(kernel.predicted)]() mutable {
    const operation launch = make_operation(operation_kind::work, op.stream, 0, op.site);
    op.traits              = (op.traits & ~has_early_part) | is_remembered;
    if (!predicted.shared.empty())
    {
      pending_kernel issued{tool.session.new_id(), 0, {}, context, false, op.name, std::move(predicted.shared)};
      emit_with_watches(
        tool, std::exchange(op, make_operation(operation_kind::footprint, 0, issued.number)), issued, can_watch, false);
      tool.kernels.add_footprint(issued, predicted.accesses);
    }
    op.accesses  = std::move(predicted.accesses);
    op.inference = predicted.inference;
    tool.session.emit(std::move(op));
    tool.selection.add_unmarked(predicted, launch.stream);
    if (predicted.has_inferred_stores)
    {
      tool.session.count_unchecked_in(reason::inferred_stores, launch);
    }
    if (predicted.has_unknown_maps)
    {
      tool.session.count_unchecked_in(reason::tensor_maps, launch);
    }
  };
  uses_host || launch.is_node ? issue() : tool.session.defer(stream.number, std::move(issue));
}

void receive_footprint(collector& tool, const pending_kernel& kernel, kernel_marks& marks, kernel_marks& early)
{
  if (kernel.remembered)
  {
    operation op = make_operation(operation_kind::footprint, 0, kernel.number);
    op.accesses  = *kernel.remembered;
    return tool.session.emit(std::move(op));
  }
  bool has_unseen_buffers = false;
  const auto receive      = [&](footprint& accesses) {
    tool.collectives.remove_own_memory(accesses);
    if (kernel.is_collective && !tool.collectives.keep_buffers(accesses, kernel.context))
    {
      has_unseen_buffers = true;
      tool.session.count_unchecked(reason::collectives, 1, kernel.site);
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
    tool.session.count_unchecked(reason::gpu_memory, 1, kernel.site);
  }

  // What a kernel stores through a tensor map is inferred from all else that it has touched.
  operation op = make_operation(operation_kind::footprint, 0, kernel.number);
  op.traits    = marks.status.has_system_store ? system_stores : 0;
  op.accesses  = std::move(marks.accesses);
  op.accesses.insert(op.accesses.begin(), early.accesses.begin(), early.accesses.end());
  const bool knows_maps = tool.maps.add_accesses(kernel.maps, marks, op);
  if (kernel.lesson)
  {
    const bool is_all_early = kernel.dependent && (kernel.dependent->code.traits & never_waits) != 0;
    tool.selection.learn(*kernel.lesson,
                         {{}, op.inference, !knows_maps, marks.status.has_system_store, has_unseen_buffers},
                         marks.status.table_full ? nullptr : &op.accesses,
                         is_all_early ? op.accesses : early.accesses);
  }
  op.accesses.erase(op.accesses.begin(), op.accesses.begin() + static_cast<std::ptrdiff_t>(early.accesses.size()));

  tool.dependents.add_footprint(kernel, std::move(early.accesses), op.accesses, early.bounds);
  if (kernel.code)
  {
    tool.code.add_constant_reads(*kernel.code, op.accesses);
  }
  tool.session.emit(std::move(op));
}

} // namespace races
