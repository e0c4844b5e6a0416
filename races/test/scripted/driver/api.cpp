// The script, the subscriber and the delivery of callbacks.

#include "api.h"

#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>

namespace scripted
{
namespace
{

struct subscription
{
  Sanitizer_CallbackFunc callback = nullptr;
  void* user_data                 = nullptr;
  std::set<std::pair<Sanitizer_CallbackDomain, Sanitizer_CallbackId>> enabled;
};

SanitizerResult enable_callbacks(bool enable, Sanitizer_CallbackDomain domain, unsigned first, unsigned end)
{
  const std::lock_guard lock{global<std::mutex>()};
  for (unsigned what = first; what < end; ++what)
  {
    if (enable)
    {
      global<subscription>().enabled.emplace(domain, what);
    }
    else
    {
      global<subscription>().enabled.erase({domain, what});
    }
  }
  return SANITIZER_SUCCESS;
}

} // namespace

bool is_scripted(std::string_view verb, std::string_view name)
{
  static const char* const script = std::getenv("CUDA_EVENTS_SCRIPT");
  return script != nullptr
      && (',' + std::string{script} + ',').find(',' + std::string{verb} + ':' + std::string{name} + ',')
           != std::string::npos;
}

void deliver(Sanitizer_CallbackDomain domain, Sanitizer_CallbackId what, const void* data)
{
  if (const subscription& tool = global<subscription>(); tool.enabled.count({domain, what}) != 0)
  {
    global<std::mutex>().unlock();
    tool.callback(tool.user_data, domain, what, data);
    global<std::mutex>().lock();
  }
}

void list_enabled_callbacks()
{
  for (const auto& [domain, what] : global<subscription>().enabled)
  {
    if (domain == SANITIZER_CB_DOMAIN_DRIVER_API)
    {
      std::printf("%u\n", what);
    }
  }
}

CUresult run_call(Sanitizer_CallbackId number, const char* name, void* parameters, void (*body)(const void*))
{
  if (is_shut_down)
  {
    return CUDA_ERROR_DEINITIALIZED;
  }
  const std::lock_guard lock{global<std::mutex>()};
  CUresult result = CUDA_SUCCESS;
  Sanitizer_CallbackData data{SANITIZER_API_ENTER, name, parameters, &result, nullptr, current_context()};
  deliver(SANITIZER_CB_DOMAIN_DRIVER_API, number, &data);
  try
  {
    require(!is_scripted("fail", name), CUDA_ERROR_UNKNOWN);
    body(parameters);
  }
  catch (const CUresult& error)
  {
    result = error;
  }
  data.callbackSite = SANITIZER_API_EXIT;
  data.context      = current_context();
  deliver(SANITIZER_CB_DOMAIN_DRIVER_API, number, &data);
  return result;
}

extern "C" SanitizerResult
sanitizerSubscribe(Sanitizer_SubscriberHandle* subscriber, Sanitizer_CallbackFunc callback, void* userdata)
{
  const std::lock_guard lock{global<std::mutex>()};
  auto& tool = global<subscription>();
  if (tool.callback != nullptr || is_scripted("fail", __func__))
  {
    return SANITIZER_ERROR_MAX_LIMIT_REACHED;
  }
  tool        = {callback, userdata, {}};
  *subscriber = reinterpret_cast<Sanitizer_SubscriberHandle>(&tool);
  return SANITIZER_SUCCESS;
}

extern "C" SanitizerResult sanitizerEnableCallback(std::uint32_t enable,
                                                   Sanitizer_SubscriberHandle,
                                                   Sanitizer_CallbackDomain domain,
                                                   Sanitizer_CallbackId cbid)
{
  return is_scripted("fail", __func__) ? SANITIZER_ERROR_UNKNOWN
                                       : enable_callbacks(enable != 0, domain, cbid, cbid + 1);
}

extern "C" SanitizerResult
sanitizerEnableDomain(std::uint32_t enable, Sanitizer_SubscriberHandle, Sanitizer_CallbackDomain domain)
{
  constexpr unsigned largest_domain = SANITIZER_CBID_DRIVER_API_SIZE;
  return is_scripted("fail", __func__) ? SANITIZER_ERROR_UNKNOWN
                                       : enable_callbacks(enable != 0, domain, 1, largest_domain);
}

extern "C" SanitizerResult sanitizerGetResultString(SanitizerResult result, const char** str)
{
  *str = result == SANITIZER_SUCCESS ? "SANITIZER_SUCCESS" : "a scripted failure";
  return SANITIZER_SUCCESS;
}

} // namespace scripted
