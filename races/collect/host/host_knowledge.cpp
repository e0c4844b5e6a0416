#include "host_knowledge.h"

namespace races
{

// Removes the words for which `has_happened`, and calls `act` for each, both without the lock.
template <class Test, class Action>
void host_knowledge::remove_words(word_queues& queues, Test has_happened, Action act)
{
  for (id stream = 0; count_ != 0;)
  {
    host_word word{};
    if (const auto lock = session_.lock(); queues.lower_bound(stream) != queues.end())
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
    const auto lock = session_.lock();
    if (const auto found = queues.find(stream); found != queues.end() && found->second.front().object == word.object)
    {
      --count_;
      reader_.return_marker(word.context, word.marker);
      found->second.pop_front();
      if (found->second.empty())
      {
        queues.erase(found);
      }
    }
  }
}

bool host_knowledge::is_satisfied(const host_word& word)
{
  std::uint64_t now = word.size == 4 && word.condition == gate_condition::any_bit_clear ? ~std::uint64_t{0} : 0;
  const auto lock   = session_.lock();
  return pages_.read({word.address, word.address + word.size}, &now) && satisfies(now, word.condition, word.value);
}

void host_knowledge::learn(id event, id site)
{
  poll_gates();
  watch_.end_watches_before(event);
  session_.emit(operation_kind::host_wait, 0, event, site);
  flags_.end_completed_watches();
  kernels_.end_completed_watches();
}

void host_knowledge::after_waiting(id event)
{
  reader_.catch_up();
  this_thread().has_worked = true;
  learn(event, session_.is_logging() ? sites_.current() : 0);
  session_.check();
  session_.checkpoint();
}

void host_knowledge::add_gate(id stream, const host_word& word)
{
  const auto lock = session_.lock();
  gates_[stream].push_back(word);
  ++count_;
}

void host_knowledge::add_write(id stream, const host_word& word)
{
  const auto lock = session_.lock();
  writes_[stream].push_back(word);
  ++count_;
  session_.emit(operation_kind::record, stream, word.object);
  flags_.add_setter(stream, word.address);
}

void host_knowledge::mark_write(const stream_info& stream)
{
  CUevent marker  = reader_.record_marker(stream);
  const auto lock = session_.lock();
  if (const auto found = writes_.find(stream.number); found != writes_.end())
  {
    std::swap(found->second.back().marker, marker);
  }
  reader_.return_marker(stream.context, marker);
}

void host_knowledge::poll_gates()
{
  // The host may have reset the word since.
  const auto is_open = [&](const host_word& word) {
    return !session_.with_lock([&] { return session_.model().is_closed(word.object); }) || is_satisfied(word);
  };
  remove_words(gates_, is_open, [&](const host_word& word) { session_.emit(operation_kind::release, 0, word.object); });
}

void host_knowledge::poll_words()
{
  const auto is_written = [&](const host_word& word) {
    if (is_satisfied(word) || session_.host_knows(word.object))
    {
      return true;
    }
    const context_scope scope{driver_, word.context};
    return word.marker != nullptr && driver_.cuEventQuery(word.marker) == CUDA_SUCCESS;
  };
  remove_words(writes_, is_written, [&](const host_word& word) {
    if (!flags_.keep_unseen(word.address, word.object))
    {
      learn(word.object);
    }
    session_.emit(operation_kind::destroy_event, 0, word.object);
  });
  poll_gates();
}

void host_knowledge::forget_words_of(CUcontext context)
{
  remove_words(
    writes_,
    [&](const host_word& word) { return word.context == context; },
    [&](const host_word& word) { session_.emit(operation_kind::destroy_event, 0, word.object); });
}

} // namespace races
