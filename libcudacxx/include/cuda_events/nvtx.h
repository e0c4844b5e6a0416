//! @file
//! Forwards a trace to NVTX, for Nsight Systems. It needs the toolkit's `nvtx3` headers, and no library.
//!
//! It stands apart from `trace.h` because NVTX 3 cannot be included after the older `<nvToolsExt.h>`.

#pragma once

#include <cuda_events/detail/trace/describe.h>
#include <cuda_events/scoped_listener.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#  include <nvtx3/nvToolsExt.h>
//! 1 if the NVTX headers were found, so that there is an `nvtx_listener`; else 0.
#  define CUDA_EVENTS_HAS_NVTX 1
#else
#  define CUDA_EVENTS_HAS_NVTX 0
#endif

#if CUDA_EVENTS_HAS_NVTX

CUDA_EVENTS_BEGIN_NAMESPACE

//! For as long as it lives, makes each entry a mark in the NVTX domain `cuda-events`. The mark's text is the printed
//! entry, and its category the entry's index in `trace_entry` plus one. A host wait is marked when it ends.
class nvtx_listener
{
public:
  //! Starts forwarding.
  CUDA_EVENTS_ABI nvtx_listener()
      : listener_(marker{::nvtxDomainCreateA("cuda-events")})
  {}

private:
  struct marker
  {
    ::nvtxDomainHandle_t domain; // Never destroyed: other listeners, and the tool, share it by name.

    void operator()(const trace_entry& entry) const
    {
      const std::string text = detail::describe_any(entry);
      ::nvtxEventAttributes_t mark{};
      mark.version       = NVTX_VERSION;
      mark.size          = sizeof mark;
      mark.category      = static_cast<std::uint32_t>(entry.index() + 1);
      mark.messageType   = ::NVTX_MESSAGE_TYPE_ASCII;
      mark.message.ascii = text.c_str();
      ::nvtxDomainMarkEx(domain, &mark);
    }
  };

  scoped_listener listener_;
};

CUDA_EVENTS_END_NAMESPACE

#endif
