// Takes the sanitizer's callbacks, and passes each to its handler.

#pragma once

#include "collector.h"

namespace races
{

class dispatcher
{
public:
  explicit dispatcher(collector& tool);

  // Throws std::runtime_error if the driver refuses.
  void subscribe();

  void end_checking();

  void before_fork();
  void after_fork(bool in_child);

private:
  void receive(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data);
  void enter_call(const call_table::row& known, const Sanitizer_CallbackData& data);
  void leave_call(const Sanitizer_CallbackData& data);

  collector& tool_;
  call_table table_;
  std::atomic<bool> is_forked_{false};
};

} // namespace races
