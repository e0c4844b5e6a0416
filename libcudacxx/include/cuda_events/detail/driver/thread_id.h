// The operating system's id of a thread, which, unlike a pthread_t, can be asked about after the thread has exited.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cerrno>

#include <sys/syscall.h>
#include <unistd.h>

CUDA_EVENTS_BEGIN_DETAIL

inline int current_thread_id() noexcept
{
  return static_cast<int>(::syscall(SYS_gettid));
}

inline bool thread_has_exited(int thread) noexcept
{
  return ::syscall(SYS_tgkill, ::getpid(), thread, 0) != 0 && errno == ESRCH; // Signal 0 only asks.
}

CUDA_EVENTS_END_DETAIL
