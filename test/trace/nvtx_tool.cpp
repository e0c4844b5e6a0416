// A tool that NVTX loads in place of a profiler. It keeps the latest mark.
#if __has_include(<nvtx3/nvToolsExt.h>)
#  define NVTX_NO_IMPL
#  include <nvtx3/nvToolsExt.h>

#  include <string>

namespace
{
std::string domain_name;
std::string latest;

nvtxDomainHandle_t create_domain(const char* name)
{
  domain_name = name;
  return reinterpret_cast<nvtxDomainHandle_t>(&domain_name);
}

void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes)
{
  latest = *reinterpret_cast<std::string*>(domain) + '/' + std::to_string(attributes->category) + '/'
         + attributes->message.ascii;
}
} // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
  NvtxFunctionTable table = nullptr;
  unsigned size           = 0;
  static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS))
    ->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainMarkEx]  = reinterpret_cast<NvtxFunctionPointer>(mark);
  return 1;
}

extern "C" const char* latest_mark()
{
  return latest.c_str();
}
#endif
