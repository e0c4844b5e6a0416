// A copy or a memset, from whichever of the driver's many functions, as the model needs it.

#pragma once

#include "../session/session.h"
#include "call_table.h"

namespace races
{

struct extent_3d
{
  std::uint64_t width; // In bytes.
  std::uint64_t height = 1;
  std::uint64_t depth  = 1;
};

// An address of 0 stands for a CUDA array.
struct operand
{
  std::uint64_t address;
  std::uint64_t pitch       = 0;
  std::uint64_t slice_pitch = 0;
};

// What is complete when the call returns.
enum class completion
{
  nothing,
  earlier_work,
  everything
};

class transfer
{
public:
  // These two call the driver. A source that a copy with attributes does not read in stream order is not checked.
  void add_copy(collector& tool,
                operand target,
                operand source,
                extent_3d extent,
                std::optional<CUmemcpySrcAccessOrder> order = std::nullopt);
  void add_memset(collector& tool, operand target, extent_3d extent, bool is_zero);

  // The same without the driver.
  void add_graph_memset(collector& tool, operand target, extent_3d extent, bool is_zero);

  // For work that is neither, whose call does not wait.
  void add_other(collector& tool, const char* name, access_kind kind, byte_range range);

  // The two contexts of a copy between them. Otherwise it is empty.
  [[nodiscard]] const std::set<CUcontext>& peer_contexts() const
  {
    return peer_contexts_;
  }

  [[nodiscard]] completion completes(bool is_async) const
  {
    return is_async ? when_async_ : when_blocking_;
  }

  // Tells the model, and watches the host's memory if the transfer goes on after its call. That may be a graph's
  // launch.
  void issue(collector& tool, id stream, id site, bool outlasts_call, bool can_watch_managed = true) const;

  // A graph's node uses pageable memory when it runs.
  void defer_pageable()
  {
    has_late_pageable_ = has_pageable_;
  }

private:
  void add_rows(access_kind kind, operand memory, extent_3d extent, bool is_hosts);

  work_kind kind_   = work_kind::copy;
  const char* name_ = "";
  footprint accesses_;
  footprint host_rows_; // Pinned ones, and pageable ones that are read in stream order. They have no masks.
  footprint pageable_; // The bounds of each operand that is written, or read in stream order.
  std::vector<std::uint64_t> managed_; // The address of each such operand.
  std::set<CUcontext> peer_contexts_;
  completion when_async_    = completion::nothing;
  completion when_blocking_ = completion::nothing;
  bool is_zero_             = false;
  bool has_array_           = false;
  bool has_pageable_        = false;
  bool has_late_pageable_   = false; // It is used after the call, and cannot be watched.
};

inline std::uint64_t address_in(CUmemorytype type, const void* host, CUdeviceptr device, std::uint64_t offset)
{
  return type == CU_MEMORYTYPE_ARRAY ? 0 : (type == CU_MEMORYTYPE_HOST ? id_of(host) : device) + offset;
}

// For CUDA_MEMCPY3D and CUDA_MEMCPY3D_PEER.
template <class Description>
transfer copy_3d(collector& tool, const Description& copy)
{
  const std::uint64_t target_slice  = copy.dstPitch * copy.dstHeight;
  const std::uint64_t source_slice  = copy.srcPitch * copy.srcHeight;
  const std::uint64_t target_offset = copy.dstXInBytes + (copy.dstY * copy.dstPitch) + (copy.dstZ * target_slice);
  const std::uint64_t source_offset = copy.srcXInBytes + (copy.srcY * copy.srcPitch) + (copy.srcZ * source_slice);
  transfer result;
  result.add_copy(
    tool,
    {address_in(copy.dstMemoryType, copy.dstHost, copy.dstDevice, target_offset), copy.dstPitch, target_slice},
    {address_in(copy.srcMemoryType, copy.srcHost, copy.srcDevice, source_offset), copy.srcPitch, source_slice},
    {copy.WidthInBytes, copy.Height, copy.Depth});
  return result;
}

} // namespace races
