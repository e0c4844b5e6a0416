// The names of NVTX ranges.

#include "support.h"

#include <nvtx3/nvToolsExt.h>

namespace cases
{

extern "C" void registered_and_wide_ranges(const setup& gpu)
{
  nvtxEventAttributes_t range{};
  range.version            = NVTX_VERSION;
  range.size               = sizeof range;
  range.messageType        = NVTX_MESSAGE_TYPE_REGISTERED;
  range.message.registered = nvtxDomainRegisterStringA(nullptr, "forward");
  nvtxDomainRangePushEx(nullptr, &range);
  gpu.launch(gpu.first, writes(gpu.data));
  nvtxRangePushW(L"backward");
  gpu.launch(gpu.second, reads(gpu.data));
}

} // namespace cases
