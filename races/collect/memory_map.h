// The program's allocations.

#pragma once

#include "api.h"

#include <optional>

namespace races
{

void memory_allocated(const Sanitizer_ResourceMemoryData& memory, bool is_host);
void memory_freed(const Sanitizer_ResourceMemoryData& memory);

void allocate_in_order(id stream, byte_range range, id site);
void free_in_order(id stream, std::uint64_t address, id site);

// The session is locked for these.
bool is_allocated(std::uint64_t address);
bool overlaps_pinned(byte_range range);

// The memory around this pinned range that is sure to be pinned too. Beyond a registered buffer may lie a stack.
byte_range pinned_pages(byte_range range);

std::optional<byte_range> pinned_allocation(std::uint64_t address);

} // namespace races
