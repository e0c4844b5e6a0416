// Signal masks, signal handlers and _exit.
//
// A fault in a thread that blocks SIGSEGV ends the process, so no thread gets to block the two signals that page
// protection needs. This must hold from the start, since threads inherit their masks long before CUDA is used.

#include "next.h"

#include <array>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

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

namespace
{

// The C library blocks all signals for a timer's function by means that we do not see. Each function gets a wrapper of
// its own, since the argument is the program's.
using timer_function = void (*)(sigval);

constexpr std::size_t most_timer_functions = 64;
std::array<std::atomic<timer_function>, most_timer_functions> timer_functions{};

template <std::size_t Index>
void run_timer_function(sigval argument)
{
  unblock_faults();
  timer_functions[Index].load()(argument);
}

template <std::size_t... Indices>
timer_function wrapper_for(timer_function function, std::index_sequence<Indices...>)
{
  constexpr std::array<timer_function, most_timer_functions> wrappers{run_timer_function<Indices>...};
  for (std::size_t index = 0; index < wrappers.size(); ++index)
  {
    if (timer_function known = nullptr;
        timer_functions[index].compare_exchange_strong(known, function) || known == function)
    {
      return wrappers[index];
    }
  }
  return function;
}

} // namespace

RACES_INTERPOSE(int, timer_create, clockid_t clock, sigevent* notice, timer_t* timer)
{
  if (notice == nullptr || notice->sigev_notify != SIGEV_THREAD)
  {
    return next_timer_create()(clock, notice, timer);
  }
  sigevent changed = *notice;
  changed.sigev_notify_function =
    wrapper_for(notice->sigev_notify_function, std::make_index_sequence<most_timer_functions>{});
  return next_timer_create()(clock, &changed, timer);
}

// The command also puts this into ASAN_OPTIONS, but a script may replace that variable.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options()
{
  return "verify_asan_link_order=0";
}
