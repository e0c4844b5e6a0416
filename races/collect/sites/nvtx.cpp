#include "nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

namespace races
{
namespace
{

int push_range(const char* name)
{
  if (this_thread().range_depth < thread_state::deepest_range)
  {
    auto& text = this_thread().range_names[this_thread().range_depth];
    std::snprintf(text.data(), text.size(), "%s", name != nullptr ? name : "");
  }
  return this_thread().range_depth++;
}

// In the program's locale. A name that it cannot hold ends early.
std::string narrow(const wchar_t* name)
{
  std::array<char, 128> text{};
  std::wcstombs(text.data(), name != nullptr ? name : L"", text.size() - 1);
  return text.data();
}

int push_wide_range(const wchar_t* name)
{
  return push_range(narrow(name).c_str());
}

// The handle is the text. It is never freed, since NVTX has no call that ends its use.
nvtxStringHandle_t register_text(nvtxDomainHandle_t, const char* text)
{
  static std::mutex mutex;
  static auto& registered = *new std::unordered_set<std::string>;
  const std::lock_guard<std::mutex> lock{mutex};
  const std::string& kept = *registered.insert(text != nullptr ? text : "").first;
  return reinterpret_cast<nvtxStringHandle_t>(const_cast<char*>(kept.c_str()));
}

nvtxStringHandle_t register_wide_text(nvtxDomainHandle_t domain, const wchar_t* text)
{
  return register_text(domain, narrow(text).c_str());
}

int push_described_range(const nvtxEventAttributes_t* range)
{
  switch (range != nullptr ? range->messageType : NVTX_MESSAGE_UNKNOWN)
  {
    case NVTX_MESSAGE_TYPE_ASCII:
      return push_range(range->message.ascii);
    case NVTX_MESSAGE_TYPE_UNICODE:
      return push_wide_range(range->message.unicode);
    case NVTX_MESSAGE_TYPE_REGISTERED:
      return push_range(reinterpret_cast<const char*>(range->message.registered));
    default:
      return push_range(nullptr);
  }
}

int pop_range()
{
  return this_thread().range_depth > 0 ? --this_thread().range_depth : -1;
}

// Without our own, every domain's handle would be null. Only the default domain's ranges are followed, as libraries
// keep theirs apart.
nvtxDomainHandle_t create_domain(const char*)
{
  static char any_domain = 0;
  return reinterpret_cast<nvtxDomainHandle_t>(&any_domain);
}

int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range)
{
  return domain == nullptr ? push_described_range(range) : 0;
}

int pop_in_domain(nvtxDomainHandle_t domain)
{
  return domain == nullptr ? pop_range() : 0;
}

} // namespace

id nvtx_ranges::current()
{
  if (this_thread().range_depth == 0)
  {
    return 0;
  }
  // Names are kept indefinitely, and a program may number its ranges.
  constexpr std::size_t most_names = 1U << 16U;
  const char* const name =
    this_thread().range_names[std::min(this_thread().range_depth, thread_state::deepest_range) - 1].data();
  const auto lock = session_.lock();
  if (used_.size() < most_names)
  {
    used_.insert(name);
  }
  return used_.count(name) != 0 ? session_.name(name) : 0;
}

bool attach_to_nvtx(const void* (*export_table)(std::uint32_t), void (*name_stream)(void* stream, const char* name))
{
  const auto* const callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  const auto set              = [&](NvtxCallbackModule module, unsigned number, auto* function) {
    NvtxFunctionTable table = nullptr;
    unsigned size           = 0;
    if (callbacks->GetModuleFunctionTable(module, &table, &size) != 0 && number < size && table[number] != nullptr)
    {
      *table[number] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  };
  if (callbacks == nullptr)
  {
    return false;
  }
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push_range);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushW, push_wide_range);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringA, register_text);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRegisterStringW, register_wide_text);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, push_described_range);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, pop_range);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateA, create_domain);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, push_in_domain);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, pop_in_domain);
  set(NVTX_CB_MODULE_CUDA, NVTX_CBID_CUDA_NameCuStreamA, name_stream);
  set(NVTX_CB_MODULE_CUDART, NVTX_CBID_CUDART_NameCudaStreamA, name_stream);
  return true;
}

} // namespace races
