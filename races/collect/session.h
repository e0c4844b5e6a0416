// A process's model, and the file through which the cuda-events command hears of it.
//
// One lock guards the session and the state of every other part. The driver holds locks of its own during some
// callbacks, so it is never called under ours.

#pragma once

#include "../records/records.h"

#include <atomic>
#include <mutex>

namespace races
{

// State that callbacks can still reach while the process exits.
template <class State>
State& immortal()
{
  static State& state = *new State;
  return state;
}

class session
{
public:
  session();

  // Gives an operation to the model and the log. A new finding is written at once.
  void emit(operation op);

  void count_unchecked(const char* reason, std::uint64_t count = 1);
  id name(std::string_view text);

  // Odd, so that it is never the address of an event.
  id new_id()
  {
    return last_id_ += 2;
  }

  void write(const std::string& line);

  // Writes the counts and all that is buffered. A program that waits very often does not get to fill the disk.
  void checkpoint();
  void periodic_checkpoint();

  void fail(const std::string& message);
  void end();

  checker model;
  std::recursive_mutex mutex;

private:
  void flush();

  std::string path_;
  std::string buffer_;
  bool logging_;
  bool complained_ = false;
  result_records results_;
  std::unordered_map<std::string, id> names_;
  id last_id_           = 1;
  int checkpoints_left_ = 0;
};

// Set before the driver attaches us, after a failure, at exit and in the child of a fork. Nothing is checked then.
inline std::atomic<bool> stopped{true};

// The session, locked for as long as this lives.
class locked_session
{
public:
  session* operator->() const
  {
    return &immortal<session>();
  }

private:
  std::lock_guard<std::recursive_mutex> lock_{immortal<session>().mutex};
};

template <class Action>
auto with_lock(Action action)
{
  const locked_session locked;
  return action();
}

inline operation make_operation(operation_kind kind, id stream = 0, id object = 0, id site = 0)
{
  return {kind, stream, object, site};
}

inline void emit(operation op)
{
  locked_session{}->emit(std::move(op));
}

inline void emit(operation_kind kind, id stream = 0, id object = 0, id site = 0)
{
  emit(make_operation(kind, stream, object, site));
}

inline void count_unchecked(const char* reason, std::uint64_t count = 1)
{
  locked_session{}->count_unchecked(reason, count);
}

inline id id_of(const void* handle)
{
  return reinterpret_cast<id>(handle);
}

// An event that only the model knows.
class model_event
{
public:
  model_event()
      : id_(locked_session{}->new_id())
  {}

  model_event(const model_event&)            = delete;
  model_event& operator=(const model_event&) = delete;

  ~model_event()
  {
    if (!stopped)
    {
      emit(operation_kind::destroy_event, 0, id_);
    }
  }

  // The work that a stream has been given so far.
  static std::shared_ptr<model_event> after_stream(id stream);

  // The same for a context, or for all of them.
  static std::shared_ptr<model_event> after_context(id context = 0);

  static std::shared_ptr<model_event> copy_of(id event);

  [[nodiscard]] id get() const
  {
    return id_;
  }

private:
  id id_;
};

} // namespace races
