//! @file
//! Defines `device_ref::peers()`. It is apart from the class because `<cuda/std/span>` would make `<cuda/stream>`
//! markedly slower to compile.

#pragma once

#include <cuda/__device/device_ref.h>

#if CUDA_EVENTS_OWN_CORE && __has_include(<cuda/std/span>)

#  include <cuda/std/span>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr int end_of_peers = -1;

inline device_cache<::cuda::device_ref> device_peers; // Each ends with end_of_peers.

CUDA_EVENTS_BEGIN_FUNCTIONS

CUDA_EVENTS_COLD inline const ::cuda::device_ref* find_peers(int device, const char* operation)
{
  device_handle(device, operation); // Throws if there is no such device.
  int found[max_devices];
  std::size_t count = 0;
  for (int other = 0, visible = device_count(operation); other < visible; ++other)
  {
    if (other != device && can_access_peer(device, other, operation) && can_access_peer(other, device, operation))
    {
      found[count++] = other;
    }
  }
  found[count++] = end_of_peers;
  return device_peers.keep(device, found, count);
}

inline ::cuda::std::span<const ::cuda::device_ref> peers_of(int device, const char* operation)
{
  const ::cuda::device_ref* list = device_peers.find(device);
  if (list == nullptr)
  {
    list = find_peers(device, operation);
  }
  std::size_t count = 0;
  while (list[count] != end_of_peers)
  {
    ++count;
  }
  return {list, count};
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_CORE

inline auto device_ref::peers() const
{
  return ::cuda_events::detail::peers_of(ordinal_, "list a device's peers");
}

CUDA_EVENTS_END_CORE

#endif
