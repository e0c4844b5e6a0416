#include "cupti_api.h"

#include "../../common/find_symbol.h"

#include <stdexcept>
#include <string>

namespace stalls
{

cupti_api::cupti_api(const char* path)
{
  library = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr)
  {
    library = dlopen(path, RTLD_NOW);
  }
  if (library == nullptr)
  {
    throw std::runtime_error{std::string{"cannot load CUPTI: "} + dlerror()};
  }
  const auto find = [&](const char* name, auto& function) {
    if (!common::find_symbol(name, function, library))
    {
      throw std::runtime_error{std::string{"CUPTI lacks the function "} + name};
    }
  };
  find("cuptiGetResultString", result_string);
  find("cuptiSubscribe", subscribe);
  find("cuptiUnsubscribe", unsubscribe);
  find("cuptiEnableCallback", enable_callback);
  find("cuptiGetCallbackName", callback_name);
  find("cuptiGetStreamIdEx", stream_id);
  find("cuptiActivityRegisterTimestampCallback", register_clock);
  find("cuptiActivityRegisterCallbacks", register_buffers);
  find("cuptiActivityEnable", enable);
  find("cuptiActivityDisable", disable);
  find("cuptiActivityFlushAll", flush);
  find("cuptiActivityGetNextRecord", next_record);
  find("cuptiActivityGetNumDroppedRecords", dropped_records);
}

void cupti_api::check(CUptiResult result, const char* action) const
{
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
  {
    throw std::runtime_error{"another profiler is attached, and CUPTI serves only one"};
  }
  if (result != CUPTI_SUCCESS)
  {
    const char* name = "an unknown error";
    result_string(result, &name);
    throw std::runtime_error{std::string{"CUPTI cannot "} + action + ": " + name + ". It needs a driver for CUDA 13"};
  }
}

} // namespace stalls
