// The functions of CUPTI that the collector uses.

#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>

namespace stalls
{

struct cupti_api
{
  // Uses the process's own CUPTI 13 if it has one, as PyTorch's does, and otherwise loads the one at `path`.
  // Throws std::runtime_error.
  explicit cupti_api(const char* path);

  // Throws std::runtime_error unless `result` is a success.
  void check(CUptiResult result, const char* action) const;

  void* library = nullptr;

  decltype(&cuptiGetResultString) result_string;
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiUnsubscribe) unsubscribe;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiGetCallbackName) callback_name;
  decltype(&cuptiGetStreamIdEx) stream_id;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityFlushAll) flush;
  decltype(&cuptiActivityGetNextRecord) next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records;
};

} // namespace stalls
