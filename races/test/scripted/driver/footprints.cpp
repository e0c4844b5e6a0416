#include "footprints.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace scripted
{
namespace
{

namespace device = races::device;

// Returns false if the host has no room for the leaf.
bool send_leaf(device::table& marks, device::exchange& host, std::uint64_t key, const device::leaf& bits)
{
  device::leaf_record record{key, device::leaf_bits, 0};
  std::uint32_t count = 0;
  for (std::uint32_t index = 0; index < device::leaf_words; ++index)
  {
    if (const std::uint32_t word = bits.words[index]; word != 0)
    {
      count += __builtin_popcount(word);
      record.begin = std::min(record.begin, (32 * index) + __builtin_ctz(word));
      record.end   = (32 * index) + 32 - __builtin_clz(word);
    }
  }
  const bool is_run = count == record.end - record.begin;
  if (marks.records_used == device::exchange::most_records
      || (!is_run && marks.copies_used == device::exchange::most_copies))
  {
    return false;
  }
  if (!is_run)
  {
    host.copies[marks.copies_used] = bits;
    record                         = {key, marks.copies_used++, 0};
  }
  host.records[marks.records_used++] = record;
  return true;
}

} // namespace

marker::marker(CUcontext context, const void* callback_data, std::uint64_t grid_id)
    : context_(context)
{
  const auto data          = reinterpret_cast<std::uint64_t>(callback_data) & ~device::finds_early_accesses;
  finds_early_             = data != reinterpret_cast<std::uint64_t>(callback_data);
  const std::uint32_t code = data % device::table_alignment;
  table_                   = reinterpret_cast<device::table*>(data - code);
  slot_                    = device::slot_block::from_code(code).slot_for(grid_id);
}

// Whole sectors are marked as such, as a coalesced access would be.
void marker::mark(std::uint32_t layer, std::uint64_t address, std::uint64_t size) const
{
  if (slot_ != 0 && size != 0 && layer == device::write_layer + device::atomic)
  {
    table_->status[slot_ % device::early_slots].has_system_store = true;
  }
  const bool whole_sectors = (address | size) % (1U << device::sector_shift) == 0;
  const unsigned shift     = whole_sectors ? device::sector_shift : 0;
  const std::uint64_t end  = slot_ != 0 ? (address + size) >> shift : 0;
  for (std::uint64_t bit = address >> shift; bit < end;)
  {
    const std::uint64_t key =
      device::make_key(slot_, layer + (whole_sectors ? device::sectors : 0), bit >> device::leaf_shift);
    if (context_->leaves.size() >= table_->leaf_count && context_->leaves.count(key) == 0)
    {
      report_full_table();
      return;
    }
    const std::uint64_t count = std::min(32 - (bit % 32), end - bit);
    context_->leaves[key].words[bit % device::leaf_bits / 32] |= ~0U >> (32 - count) << (bit % 32);
    bit += count;
  }
}

marker marker::at(std::uint64_t pc, bool has_waited, std::uint64_t address, std::uint64_t size) const
{
  const std::uint32_t bit = device::code_bit_of(pc);
  marker early            = *this;
  if (finds_early_ && slot_ != 0 && size != 0
      && (((table_->early_code[bit / 8] >> (bit % 8)) & 1U) != 0
          || (!has_waited && table_->status[slot_].is_lingering)))
  {
    early.slot_ += device::early_slots;
    const device::instruction_bounds bounds{pc, ~address, address + size};
    std::memcpy(
      context_->leaves[device::make_key(early.slot_, device::early_bounds, pc % 2)].words, &bounds, sizeof bounds);
  }
  return early;
}

void marker::end_lingering() const
{
  if (slot_ != 0)
  {
    table_->status[slot_].is_lingering = false;
  }
}

void marker::report_full_table() const
{
  if (slot_ != 0)
  {
    table_->status[slot_].table_full = true;
  }
}

void begin_round(device::table& marks, device::exchange& host, std::uint32_t launches, std::uint32_t round)
{
  marks.records_used = 0;
  marks.copies_used  = 0;
  for (std::uint32_t index = 0; index < launches; ++index)
  {
    marks.finished_in_round[host.slots[index]] = round;
    host.status[index]                         = std::exchange(marks.status[host.slots[index]], {});
  }
}

void read_back(CUcontext context, device::table& marks, device::exchange& host, std::uint32_t round)
{
  for (auto at = context->leaves.begin(); at != context->leaves.end();)
  {
    const bool finished = marks.finished_in_round[device::slot_of(at->first)] == round;
    if (finished && !send_leaf(marks, host, at->first, at->second))
    {
      host.leaves_left = true;
      return;
    }
    at = finished ? context->leaves.erase(at) : std::next(at);
  }
}

} // namespace scripted
