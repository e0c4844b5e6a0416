// Turns CUPTI's callbacks for the driver's functions into records.

#pragma once

#include "driver_functions.h"
#include "gap_prober.h"
#include "sleep_watcher.h"

namespace stalls
{

struct traced_thread;

// It must never be destroyed, since callbacks come while the process exits.
class call_tracer
{
public:
  // These two throw std::runtime_error.
  call_tracer(recorder& records, const char* cupti_path);
  void start();

private:
  static void on_call(void* self, CUpti_CallbackDomain, CUpti_CallbackId function, const void* data);

  static CUptiResult subscribe_for_pytorch(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* data);

  void watch_pytorch();
  void enter(traced_thread& thread, const driver_function& function);
  void detect_sleep(traced_thread& thread, nanoseconds entry);
  void leave(traced_thread& thread, const driver_function& function, const CUpti_CallbackData& data);
  void watch_gap(traced_thread& thread, const call& made, const CUpti_CallbackData& data);
  void declare_context(traced_thread& thread, const CUpti_CallbackData& data);
  bool read_parameters(call& made, const driver_function& function, const CUpti_CallbackData& data);
  bool ends_polling(traced_thread& thread, call& made, const CUpti_CallbackData& data);
  [[nodiscard]] number stream_number(CUcontext context, CUstream stream, bool is_per_thread) const;

  recorder& records_;
  cupti_api cupti_;
  activity gpu_{cupti_};
  wait_sites sites_{records_, [this] { watch_pytorch(); }};
  sleep_watcher sleeps_{gpu_};
  gap_prober gaps_{records_, sites_, gpu_};
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::vector<std::optional<driver_function>> functions_; // By CUPTI's number.

  std::atomic<number> thread_count_{0};
  std::atomic<number> latest_thread_{0};
  std::atomic<int> open_captures_{0};
  std::atomic<bool> has_polled_{false};

  // These need the recorder's lock.
  std::set<number> contexts_;
  std::set<number> polling_sites_;
};

} // namespace stalls
