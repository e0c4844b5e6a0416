// Hands out a table's slots in aligned blocks.

#pragma once

#include "device/table.h"

#include <map>
#include <vector>

namespace races
{

class slot_pool
{
public:
  // Enough for that many kernels, or an empty block if there are not.
  device::slot_block take(std::size_t kernels)
  {
    if (kernels == 0 || kernels > device::exchange::most_launches)
    {
      return {};
    }
    std::uint32_t size = 1;
    while (size < kernels)
    {
      size *= 2;
    }
    if (std::vector<device::slot_block>& used_before = free_[size]; !used_before.empty())
    {
      const device::slot_block block = used_before.back();
      used_before.pop_back();
      ++blocks_in_use_;
      return block;
    }
    const std::uint32_t first = (end_ + size - 1) / size * size;
    if (first + size > device::early_slots && blocks_in_use_ != 0)
    {
      return {};
    }
    if (first + size > device::early_slots) // All are free, but in blocks of other sizes.
    {
      *this = {};
      return take(kernels);
    }
    end_ = first + size;
    ++blocks_in_use_;
    return {first, size};
  }

  void give_back(device::slot_block block)
  {
    if (block.size != 0)
    {
      free_[block.size].push_back(block);
      --blocks_in_use_;
    }
  }

private:
  std::map<std::uint32_t, std::vector<device::slot_block>> free_; // By size.
  std::uint32_t end_         = 1; // Slot 0 marks nothing.
  std::size_t blocks_in_use_ = 0;
};

} // namespace races
