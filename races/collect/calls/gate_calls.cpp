#include "gate_calls.h"

#include "ordering_calls.h"

#include <csignal>

namespace races
{
namespace
{

gate_condition condition_of(unsigned flags, bool is_wide)
{
  switch (flags & 3U)
  {
    case CU_STREAM_WAIT_VALUE_GEQ:
      return is_wide ? gate_condition::at_least_64 : gate_condition::at_least_32;
    case CU_STREAM_WAIT_VALUE_EQ:
      return gate_condition::equal;
    case CU_STREAM_WAIT_VALUE_AND:
      return gate_condition::any_bit_set;
    default:
      return gate_condition::any_bit_clear;
  }
}

// Before the call, since another thread may see a word as soon as it is written.
after_call issue_all(
  collector& tool, CUstream handle, const api_call& call, const CUstreamBatchMemOpParams* first, std::size_t count)
{
  const std::optional<stream_info> stream = tool.streams.running(handle, call);
  bool host_can_see                       = false;
  for (std::size_t index = 0; stream && first != nullptr && index < count; ++index)
  {
    host_can_see = issue_memory_operation(tool, *stream, first[index]) || host_can_see;
  }
  if (!host_can_see)
  {
    return {};
  }
  return [&tool, stream](bool) { tool.host.mark_write(*stream); };
}

template <CUstreamBatchMemOpType Type, class Parameters>
after_call single_operation(collector& tool, const Parameters& given, const api_call& call)
{
  CUstreamBatchMemOpParams one{};
  one.waitValue         = {Type, given.addr, {}, given.flags, 0}; // A write has the same members.
  one.waitValue.value64 = given.value;
  return issue_all(tool, given.stream, call, &one, 1);
}

template <class Parameters>
after_call batch_of_operations(collector& tool, const Parameters& given, const api_call& call)
{
  return issue_all(tool, given.stream, call, given.paramArray, given.count);
}

// When a host function starts, the host knows of the stream's earlier work. Its later work follows what the host knows
// when the function returns.
template <class... Arguments>
class host_function
{
public:
  using pointer = void (*)(Arguments..., void*);

  // The driver reads a call's parameters after our callback, so this puts our function in the place of the program's.
  static after_call wrap(collector& tool, CUstream handle, const api_call& call, pointer& function, void*& data)
  {
    const std::optional<stream_info> stream = tool.streams.running(handle, call);
    // NCCL's own tell the program nothing.
    if (!stream || function == nullptr || is_nccl(tool.stacks.at(reinterpret_cast<const void*>(function))))
    {
      return {};
    }
    auto* const self =
      new host_function{tool, function, data, tool.session.event_after_stream(stream->number), tool.session.new_id()};
    tool.session.emit(operation_kind::gate, stream->number, self->gate);
    tool.session.count_unchecked(reason::host_functions, 1, tool.sites.current());
    function = &run;
    data     = self;
    return [self](bool succeeded) {
      if (!succeeded)
      {
        finish(self);
      }
    };
  }

  collector& tool;
  pointer function;
  void* data;
  model_event earlier_work;
  id gate;

private:
  static void run(Arguments... arguments, void* given)
  {
    auto* const self = static_cast<host_function*>(given);
    collector& tool  = self->tool;
    tool.session.guarded([&] { tool.host.learn(*self->earlier_work); });
    // The driver's thread blocks all signals, and a watched page would then end the process.
    sigset_t faults;
    sigset_t previous;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGTRAP);
    pthread_sigmask(SIG_UNBLOCK, &faults, &previous);
    self->function(arguments..., self->data);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    tool.session.guarded([self] { finish(self); });
  }

  static void finish(host_function* self)
  {
    self->tool.session.emit(operation_kind::release, 0, self->gate);
    delete self;
  }
};

template <class Parameters>
after_call launch_host_function(collector& tool, Parameters& given, const api_call& call)
{
  return host_function<>::wrap(tool, given.hStream, call, given.fn, given.userData);
}

template <class Parameters>
after_call add_callback(collector& tool, Parameters& given, const api_call& call)
{
  return host_function<CUstream, CUresult>::wrap(tool, given.hStream, call, given.callback, given.userData);
}

} // namespace

bool issue_memory_operation(collector& tool, const stream_info& stream, const CUstreamBatchMemOpParams& given)
{
  const bool is_wide =
    given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 || given.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
  const bool is_wait =
    given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
  const bool is_write =
    given.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 || given.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
  if (constexpr int atomic_reduction = 8; given.operation == atomic_reduction) // It is newer than our cuda.h.
  {
    const std::uint64_t address = given.pad[2];
    operation op                = make_operation(operation_kind::work, stream.number, 0, tool.sites.current());
    op.work_type                = work_kind::memset;
    op.name                     = tool.session.name("atomic reduction");
    op.accesses                 = {{access_kind::atomic_write, {address, address + 4}, nullptr}};
    tool.session.emit(std::move(op));
    if (tool.memory.pinned_allocation(address))
    {
      signal_unseen(tool, stream.number);
    }
  }
  if (!is_wait && !is_write)
  {
    return false;
  }
  const auto lock = tool.session.lock();
  const id object = tool.session.new_id();
  operation op    = make_operation(is_wait ? operation_kind::gate : operation_kind::write_value, stream.number, object);
  op.address      = given.waitValue.address;
  op.value        = is_wide ? given.waitValue.value64 : given.waitValue.value;
  op.condition    = is_wait ? condition_of(given.waitValue.flags, is_wide) : gate_condition::equal;
  if (!is_wide && op.condition == gate_condition::any_bit_clear)
  {
    op.value |= ~std::uint64_t{0} << 32U;
  }
  const host_word word{object, op.address, is_wide ? 8U : 4U, op.condition, op.value, stream.context, nullptr};
  tool.session.emit(std::move(op));
  if (!tool.memory.pinned_allocation(word.address))
  {
    return false;
  }
  if (is_wait)
  {
    tool.host.add_gate(stream.number, word);
  }
  else
  {
    tool.host.add_write(stream.number, word);
  }
  return is_write;
}

void add_gate_handlers(call_table& table)
{
  RACES_ON_BOTH(cuStreamWaitValue32, ptsz, single_operation<CU_STREAM_MEM_OP_WAIT_VALUE_32>);
  RACES_ON_BOTH(cuStreamWaitValue32_v2, ptsz, single_operation<CU_STREAM_MEM_OP_WAIT_VALUE_32>);
  RACES_ON_BOTH(cuStreamWaitValue64, ptsz, single_operation<CU_STREAM_MEM_OP_WAIT_VALUE_64>);
  RACES_ON_BOTH(cuStreamWaitValue64_v2, ptsz, single_operation<CU_STREAM_MEM_OP_WAIT_VALUE_64>);
  RACES_ON_BOTH(cuStreamWriteValue32, ptsz, single_operation<CU_STREAM_MEM_OP_WRITE_VALUE_32>);
  RACES_ON_BOTH(cuStreamWriteValue32_v2, ptsz, single_operation<CU_STREAM_MEM_OP_WRITE_VALUE_32>);
  RACES_ON_BOTH(cuStreamWriteValue64, ptsz, single_operation<CU_STREAM_MEM_OP_WRITE_VALUE_64>);
  RACES_ON_BOTH(cuStreamWriteValue64_v2, ptsz, single_operation<CU_STREAM_MEM_OP_WRITE_VALUE_64>);
  RACES_ON_BOTH(cuStreamBatchMemOp, ptsz, batch_of_operations);
  RACES_ON_BOTH(cuStreamBatchMemOp_v2, ptsz, batch_of_operations);
  RACES_ON_BOTH(cuLaunchHostFunc, ptsz, launch_host_function);
  RACES_ON_BOTH(cuLaunchHostFunc_v2, ptsz, launch_host_function);
  RACES_ON_BOTH(cuStreamAddCallback, ptsz, add_callback);
}

} // namespace races
