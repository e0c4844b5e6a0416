// The double's one lock would order all threads that call it, and so hide the caller's races from ThreadSanitizer.
// So the sanitizer sees nothing that happens inside, and is told only of the order that CUDA promises: work runs after
// it was queued and after what it waits for, and before a query or sync that finds it done.
#pragma once

#include "model.h"

#if defined(__SANITIZE_THREAD__)
#  define SIM_TSAN 1
#elif defined(__has_feature)
#  if __has_feature(thread_sanitizer)
#    define SIM_TSAN 1
#  endif
#endif

#ifdef SIM_TSAN
extern "C"
{
  void AnnotateIgnoreSyncBegin(const char*, int);
  void AnnotateIgnoreSyncEnd(const char*, int);
  void AnnotateIgnoreWritesBegin(const char*, int);
  void AnnotateIgnoreWritesEnd(const char*, int);
  void AnnotateHappensBefore(const char*, int, const volatile void*);
  void AnnotateHappensAfter(const char*, int, const volatile void*);
}
#  define SIM_ANNOTATE(what, ...) Annotate##what(__FILE__, __VA_ARGS__)
#else
#  define SIM_ANNOTATE(what, ...) static_cast<void>(0)
#endif

namespace sim
{
inline void hide()
{
  SIM_ANNOTATE(IgnoreSyncBegin, 0);
  SIM_ANNOTATE(IgnoreWritesBegin, 0);
}

inline void show()
{
  SIM_ANNOTATE(IgnoreWritesEnd, 0);
  SIM_ANNOTATE(IgnoreSyncEnd, 0);
}

inline void happens_before([[maybe_unused]] const void* token)
{
  show();
  SIM_ANNOTATE(HappensBefore, 0, token);
  hide();
}

inline void happens_after([[maybe_unused]] const void* token)
{
  show();
  SIM_ANNOTATE(HappensAfter, 0, token);
  hide();
}

//! Holds the lock.
struct inside
{
  inside()
  {
    hide();
    state().lock.lock();
  }
  inside(const inside&)            = delete;
  inside& operator=(const inside&) = delete;
  ~inside()
  {
    state().lock.unlock();
    show();
  }
};

//! From inside, calls something that touches the program's memory, in full view and without the lock.
template <class Function>
auto outside(const Function& function)
{
  state().lock.unlock();
  show();
  const auto result = function();
  hide();
  state().lock.lock();
  return result;
}
} // namespace sim
