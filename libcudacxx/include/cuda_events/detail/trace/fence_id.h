// How a wait_entry, which may never gain a member, says that it is a fence and what its label is.
//
// A fence awaits no record, so its event_id is free. The top 16 bits hold a mark that no count of records will reach,
// and the others the address of the label: a C string that is never freed. Linux maps higher addresses only on request.
// So every copy of the library can read every other's fences without sharing a table, and this format never changes.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cstdint>
#include <cstdlib>
#include <new>
#include <string_view>

CUDA_EVENTS_BEGIN_DETAIL

inline constexpr std::uint64_t fence_mark         = 0xFE4C'0000'0000'0000;
inline constexpr std::uint64_t fence_address_mask = 0x0000'FFFF'FFFF'FFFF;

constexpr bool is_fence_id(std::uint64_t id) noexcept
{
  return (id & ~fence_address_mask) == fence_mark;
}

// Empty for any other id.
inline std::string_view label_in(std::uint64_t id) noexcept
{
  const bool has_label = is_fence_id(id) && id != fence_mark;
  return has_label ? reinterpret_cast<const char*>(id & fence_address_mask) : std::string_view{};
}

// A node of a tree that branches on the bits of a hash. It only grows, so it needs no lock and a fork cannot harm it.
struct fence_label_node
{
  fence_label_node* children[2];

  [[nodiscard]] char* text() noexcept
  {
    return reinterpret_cast<char*>(this + 1);
  }
};

// Keeps one copy of each label. Without memory for that, the fence has none.
inline std::uint64_t fence_id(std::string_view label) noexcept
{
  static fence_label_node* root = nullptr;
  label                         = label.substr(0, label.find('\0'));
  fence_label_node** slot       = &root;
  for (std::size_t path = std::hash<std::string_view>{}(label);; path >>= 1U)
  {
    fence_label_node* node = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (node == nullptr)
    {
      void* const memory = std::calloc(1, sizeof(fence_label_node) + label.size() + 1);
      if (memory == nullptr)
      {
        return fence_mark;
      }
      auto* const made = ::new (memory) fence_label_node{};
      label.copy(made->text(), label.size());
      if (__atomic_compare_exchange_n(slot, &node, made, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      {
        node = made;
      }
      else
      {
        std::free(memory);
      }
    }
    if (label == node->text())
    {
      return fence_mark | reinterpret_cast<std::uintptr_t>(node->text());
    }
    slot = &node->children[path & 1U];
  }
}

CUDA_EVENTS_END_DETAIL
