// What the driver says about a device, and the cache that lets the core return views of it. None of it needs a context.

#pragma once

#include <cuda_events/detail/driver/context.h>

#include <cstddef>
#include <new>
#include <string_view>

CUDA_EVENTS_BEGIN_DETAIL

// One array for each device, which is set once and never freed. The arrays are on the heap, so that a view of one stays
// valid in the destructors of statics, and after the plugin that asked for it is unloaded. There is no lock for a fork
// to leave held: threads that race each ask the driver, and all get the first one's array.
template <class Element>
class device_cache
{
public:
  // Null until it is set, and for any number that is no device.
  [[nodiscard]] const Element* find(int device) const noexcept
  {
    return device >= 0 && device < max_devices ? __atomic_load_n(&arrays_[device], __ATOMIC_ACQUIRE) : nullptr;
  }

  // Returns the device's array, which is a copy of `values` unless it was set before. The device must exist.
  template <class Value>
  const Element* keep(int device, const Value* values, std::size_t count)
  {
    auto* const copy = static_cast<Element*>(::operator new(count * sizeof(Element)));
    for (std::size_t index = 0; index < count; ++index)
    {
      ::new (static_cast<void*>(copy + index)) Element{values[index]};
    }
    const Element* first = nullptr;
    if (__atomic_compare_exchange_n(&arrays_[device], &first, copy, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    {
      return copy;
    }
    ::operator delete(copy);
    return first;
  }

private:
  const Element* arrays_[max_devices] = {};
};

inline device_cache<char> device_names; // Each ends with a null character.

CUDA_EVENTS_BEGIN_FUNCTIONS

inline std::string_view name_of_device(int device, const char* operation)
{
  if (const char* const known = device_names.find(device))
  {
    return known;
  }
  char text[257] = {};
  check_status(driver::device_name(text, sizeof text - 1, device_handle(device, operation)), operation);
  return device_names.keep(device, text, std::string_view{text}.size() + 1);
}

inline bool can_access_peer(int device, int peer, const char* operation)
{
  const int from = device_handle(device, operation);
  const int to   = device_handle(peer, operation);
  int possible   = 0;
  check_status(driver::device_reaches_peer(&possible, from, to), operation);
  return possible != 0;
}

CUDA_EVENTS_END_FUNCTIONS
CUDA_EVENTS_END_DETAIL
