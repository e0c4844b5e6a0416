// Turns a crash into the stack of the thread that crashed, which tells the library's faults from the driver's.
#pragma once

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace soak
{
//! While it lives, a segmentation fault prints the stack, and then goes to the handler that was there before.
class crash_report
{
public:
  crash_report()
  {
    void* frame = nullptr;
    backtrace(&frame, 1); // The first call loads a library, which a signal handler may not.
    struct sigaction action{};
    action.sa_handler = print_stack;
    sigaction(SIGSEGV, &action, &before_);
  }

  crash_report(const crash_report&)            = delete;
  crash_report& operator=(const crash_report&) = delete;

  ~crash_report()
  {
    sigaction(SIGSEGV, &before_, nullptr);
  }

private:
  static void print_stack(int signal)
  {
    std::array<void*, 64> frames{};
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), static_cast<int>(frames.size())), STDERR_FILENO);
    sigaction(signal, &before_, nullptr); // On return, the faulting instruction runs again.
  }

  static inline struct sigaction before_{};
};
} // namespace soak
