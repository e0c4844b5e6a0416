#include "nvtx.h"

#include "stream_registry.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <unordered_set>

namespace races
{
namespace
{

// Fixed in size, since a thread may launch work while its thread-local objects are destroyed.
struct range_stack
{
  static constexpr int deepest = 32;
  std::array<std::array<char, 128>, deepest> names;
  int depth;
};

thread_local range_stack ranges;

struct range_names
{
  std::unordered_set<std::string> used;
};

int push_range(const char* name)
{
  if (ranges.depth < range_stack::deepest)
  {
    auto& text = ranges.names[ranges.depth];
    std::snprintf(text.data(), text.size(), "%s", name != nullptr ? name : "");
  }
  return ranges.depth++;
}

int push_described_range(const nvtxEventAttributes_t* range)
{
  return push_range(range != nullptr && range->messageType == NVTX_MESSAGE_TYPE_ASCII ? range->message.ascii : nullptr);
}

int pop_range()
{
  return ranges.depth > 0 ? --ranges.depth : -1;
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

void give_stream_name(CUstream stream, const char* name)
{
  guarded([&] { name_stream(stream, name != nullptr ? name : ""); });
}

} // namespace

id current_range()
{
  if (ranges.depth == 0)
  {
    return 0;
  }
  // Names are kept for good, and a program may number its ranges.
  constexpr std::size_t most_names = 1U << 16U;
  const char* const name           = ranges.names[std::min(ranges.depth, range_stack::deepest) - 1].data();
  const locked_session locked;
  auto& used = immortal<range_names>().used;
  if (used.size() < most_names)
  {
    used.insert(name);
  }
  return used.count(name) != 0 ? locked->name(name) : 0;
}

} // namespace races

// Each copy of NVTX in the process calls this.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
  using namespace races;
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
    return 0;
  }
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushA, push_range);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePushEx, push_described_range);
  set(NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_RangePop, pop_range);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainCreateA, create_domain);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePushEx, push_in_domain);
  set(NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_DomainRangePop, pop_in_domain);
  set(NVTX_CB_MODULE_CUDA, NVTX_CBID_CUDA_NameCuStreamA, give_stream_name);
  set(NVTX_CB_MODULE_CUDART, NVTX_CBID_CUDART_NameCudaStreamA, give_stream_name);
  return 1;
}
