#include "stream_gates.h"

#include "footprints.h"
#include "host_watch.h"
#include "memory_map.h"
#include "ordering.h"

#include <csignal>

namespace races
{
namespace
{

struct host_word
{
  id object; // A gate, or the event that a write completes.
  std::uint64_t address;
  std::size_t size;
  gate_condition condition;
  std::uint64_t value;
  CUcontext context;
  CUevent marker; // After a write, in case the host resets the word before we look.

  [[nodiscard]] bool is_satisfied() const
  {
    std::uint64_t word = size == 4 && condition == gate_condition::any_bit_clear ? ~std::uint64_t{0} : 0;
    return read_host_memory({address, address + size}, &word) && satisfies(word, condition, value);
  }
};

// By stream, in order, so that only the first of each needs a look.
using word_queues = std::map<id, std::deque<host_word>>;

struct host_words
{
  word_queues gates;
  word_queues writes;
  std::atomic<std::size_t> count{0};
};

// Removes the words for which `has_happened`, and calls `act` for each, both without the lock.
template <class Test, class Action>
void take_words(word_queues& queues, Test has_happened, Action act)
{
  for (id stream = 0; immortal<host_words>().count != 0;)
  {
    host_word word{};
    if (const locked_session locked; queues.lower_bound(stream) != queues.end())
    {
      const auto next = queues.lower_bound(stream);
      stream          = next->first;
      word            = next->second.front();
    }
    else
    {
      return;
    }
    if (!has_happened(word))
    {
      ++stream;
      continue;
    }
    act(word); // Another thread may do so too; it must not go on before this is done.
    const locked_session locked;
    if (const auto found = queues.find(stream); found != queues.end() && found->second.front().object == word.object)
    {
      --immortal<host_words>().count;
      return_marker(word.context, word.marker);
      found->second.pop_front();
      if (found->second.empty())
      {
        queues.erase(found);
      }
    }
  }
}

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
after_call issue_all(CUstream handle, const api_call& call, const CUstreamBatchMemOpParams* first, std::size_t count)
{
  const std::optional<stream_info> stream = running_stream(handle, call);
  bool host_can_see                       = false;
  for (std::size_t index = 0; stream && first != nullptr && index < count; ++index)
  {
    host_can_see = issue_memory_operation(*stream, first[index]) || host_can_see;
  }
  if (!host_can_see)
  {
    return {};
  }
  return [stream](bool) {
    CUevent marker = record_marker(*stream);
    const locked_session locked;
    word_queues& writes = immortal<host_words>().writes;
    if (const auto found = writes.find(stream->number); found != writes.end())
    {
      std::swap(found->second.back().marker, marker);
    }
    return_marker(stream->context, marker);
  };
}

template <CUstreamBatchMemOpType Type, class Parameters>
after_call single_operation(const Parameters& given, const api_call& call)
{
  CUstreamBatchMemOpParams one{};
  one.waitValue         = {Type, given.addr, {}, given.flags, 0}; // A write has the same members.
  one.waitValue.value64 = given.value;
  return issue_all(given.stream, call, &one, 1);
}

template <class Parameters>
after_call batch_of_operations(const Parameters& given, const api_call& call)
{
  return issue_all(given.stream, call, given.paramArray, given.count);
}

// When a host function starts, the host knows of the stream's earlier work. Its later work follows what the host knows
// when the function returns.
template <class... Arguments>
class host_function
{
public:
  using pointer = void (*)(Arguments..., void*);

  // The driver reads a call's parameters after our callback, so this puts our function in the place of the program's.
  static after_call wrap(CUstream handle, const api_call& call, pointer& function, void*& data)
  {
    const std::optional<stream_info> stream = running_stream(handle, call);
    if (!stream || function == nullptr)
    {
      return {};
    }
    auto* const self =
      new host_function{function, data, model_event::after_stream(stream->number), locked_session{}->new_id()};
    emit(operation_kind::gate, stream->number, self->gate);
    count_unchecked("host_functions");
    function = &run;
    data     = self;
    return [self](bool succeeded) {
      if (!succeeded)
      {
        finish(self);
      }
    };
  }

  pointer function;
  void* data;
  std::shared_ptr<model_event> earlier_work;
  id gate;

private:
  static void run(Arguments... arguments, void* given)
  {
    auto* const self = static_cast<host_function*>(given);
    guarded([self] { host_knows(self->earlier_work->get()); });
    // The driver's thread blocks all signals, and a watched page would then end the process.
    sigset_t faults;
    sigset_t previous;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGTRAP);
    pthread_sigmask(SIG_UNBLOCK, &faults, &previous);
    self->function(arguments..., self->data);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    guarded([self] { finish(self); });
  }

  static void finish(host_function* self)
  {
    emit(operation_kind::release, 0, self->gate);
    delete self;
  }
};

template <class Parameters>
after_call launch_host_function(Parameters& given, const api_call& call)
{
  return host_function<>::wrap(given.hStream, call, given.fn, given.userData);
}

template <class Parameters>
after_call add_callback(Parameters& given, const api_call& call)
{
  return host_function<CUstream, CUresult>::wrap(given.hStream, call, given.callback, given.userData);
}

} // namespace

bool issue_memory_operation(const stream_info& stream, const CUstreamBatchMemOpParams& given)
{
  const bool is_wide =
    given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 || given.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
  const bool is_wait =
    given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_32 || given.operation == CU_STREAM_MEM_OP_WAIT_VALUE_64;
  const bool is_write =
    given.operation == CU_STREAM_MEM_OP_WRITE_VALUE_32 || given.operation == CU_STREAM_MEM_OP_WRITE_VALUE_64;
  if (!is_wait && !is_write)
  {
    return false;
  }
  const locked_session locked;
  const id object = locked->new_id();
  operation op    = make_operation(is_wait ? operation_kind::gate : operation_kind::write_value, stream.number, object);
  op.address      = given.waitValue.address;
  op.value        = is_wide ? given.waitValue.value64 : given.waitValue.value;
  op.condition    = is_wait ? condition_of(given.waitValue.flags, is_wide) : gate_condition::equal;
  if (!is_wide && op.condition == gate_condition::any_bit_clear)
  {
    op.value |= ~std::uint64_t{0} << 32U;
  }
  const host_word word{object, op.address, is_wide ? 8U : 4U, op.condition, op.value, stream.context, nullptr};
  emit(std::move(op));
  if (!pinned_allocation(word.address))
  {
    return false;
  }
  host_words& words = immortal<host_words>();
  (is_wait ? words.gates : words.writes)[stream.number].push_back(word);
  ++words.count;
  if (is_write)
  {
    emit(operation_kind::record, stream.number, object);
    drop_watches_before(stream.number); // A system call may use that memory before we notice the word.
  }
  return is_write;
}

void notice_opened_gates()
{
  // The host may have reset the word since.
  const auto is_open = [](const host_word& word) {
    return !locked_session{}->model.is_closed(word.object) || word.is_satisfied();
  };
  take_words(immortal<host_words>().gates, is_open, [](const host_word& word) {
    emit(operation_kind::release, 0, word.object);
  });
}

void notice_host_words()
{
  const auto is_written = [](const host_word& word) {
    if (word.is_satisfied() || locked_session{}->model.host_knows(word.object))
    {
      return true;
    }
    const context_scope scope{word.context};
    return word.marker != nullptr && driver.cuEventQuery(word.marker) == CUDA_SUCCESS;
  };
  take_words(immortal<host_words>().writes, is_written, [](const host_word& word) {
    host_knows(word.object);
    emit(operation_kind::destroy_event, 0, word.object);
  });
  notice_opened_gates();
}

void forget_polled_words_of(CUcontext context)
{
  take_words(
    immortal<host_words>().writes,
    [&](const host_word& word) { return word.context == context; },
    [](const host_word& word) { emit(operation_kind::destroy_event, 0, word.object); });
}

void watch_gates()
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
