// Signal masks, signal handlers and _exit.
//
// A fault in a thread that blocks SIGSEGV ends the process, so no thread gets to block the two signals that page
// protection needs. This must hold from the start, since threads inherit their masks long before CUDA is used.

#include "next.h"

#include <csignal>
#include <cstdlib>

std::atomic<const races::preload_hooks*> cuda_events_races_hooks{nullptr};

namespace
{

void allow_faults(sigset_t& blocked)
{
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGTRAP);
}

template <class Function>
int set_mask(Function next, int how, const sigset_t* signals, sigset_t* previous)
{
  if (signals == nullptr || how == SIG_UNBLOCK)
  {
    return next(how, signals, previous);
  }
  sigset_t blocked = *signals;
  allow_faults(blocked);
  return next(how, &blocked, previous);
}

void report_handler(int number)
{
  if (const races::preload_hooks* const hooks = cuda_events_races_hooks;
      hooks != nullptr && (number == SIGSEGV || number == SIGTRAP))
  {
    hooks->handler_changed();
  }
}

template <class Function>
[[noreturn]] void end_process(Function next, int status)
{
  if (const races::preload_hooks* const hooks = cuda_events_races_hooks)
  {
    hooks->before_exit();
  }
  next(status);
  std::abort();
}

} // namespace

RACES_INTERPOSE(int, pthread_sigmask, int how, const sigset_t* signals, sigset_t* previous)
{
  return set_mask(next_pthread_sigmask(), how, signals, previous);
}

RACES_INTERPOSE(int, sigprocmask, int how, const sigset_t* signals, sigset_t* previous)
{
  return set_mask(next_sigprocmask(), how, signals, previous);
}

RACES_INTERPOSE(int, pthread_attr_setsigmask_np, void* attributes, const sigset_t* signals)
{
  const auto next = [&](int, const sigset_t* blocked, sigset_t*) {
    return next_pthread_attr_setsigmask_np()(attributes, blocked);
  };
  return set_mask(next, SIG_SETMASK, signals, nullptr);
}

RACES_INTERPOSE(int, sigaction, int number, const struct sigaction* action, struct sigaction* previous)
{
  if (action == nullptr)
  {
    return next_sigaction()(number, action, previous);
  }
  struct sigaction changed = *action;
  allow_faults(changed.sa_mask);
  const int result = next_sigaction()(number, &changed, previous);
  report_handler(number);
  return result;
}

RACES_INTERPOSE(sighandler_t, signal, int number, sighandler_t handler)
{
  const sighandler_t previous = next_signal()(number, handler);
  report_handler(number);
  return previous;
}

RACES_INTERPOSE(void, _exit, int status)
{
  end_process(next__exit(), status);
}

RACES_INTERPOSE(void, _Exit, int status)
{
  end_process(next__Exit(), status);
}

// The mask of the process that started this one is inherited.
[[gnu::constructor]] static void unblock_faults()
{
  sigset_t blocked;
  races_sigprocmask(SIG_BLOCK, nullptr, &blocked);
  races_sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

// The command also puts this into ASAN_OPTIONS, but a script may replace that variable.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options()
{
  return "verify_asan_link_order=0";
}
