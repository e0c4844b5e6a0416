#include "footprint_table.h"

#include "device_code.h"
#include "tensor_maps.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace races
{
namespace
{

constexpr unsigned block_threads = 128;

std::size_t table_bytes(const driver_api& driver, std::size_t mebibytes)
{
  constexpr std::size_t mebibyte = 1U << 20U;
  if (mebibytes != 0)
  {
    return std::max<std::size_t>(mebibytes, 16) * mebibyte;
  }
  std::size_t available = 0;
  std::size_t total     = 0;
  driver.must(driver.cuMemGetInfo(&available, &total), "read the size of GPU memory");
  return std::max(std::min({1024 * mebibyte, total / 16, available / 2}), 16 * mebibyte);
}

// A leaf with a bit for each byte is a row of masks already.
void add_byte_leaf(footprint& accesses, access_kind kind, std::uint64_t address, const device::leaf& bits)
{
  constexpr std::size_t words_in_block = block_size / 32;
  for (std::size_t word = 0; word < device::leaf_words; word += words_in_block, address += block_size)
  {
    block_mask mask;
    std::memcpy(mask.data(), &bits.words[word], sizeof mask);
    std::uint64_t first = block_size;
    std::uint64_t end   = 0;
    std::uint64_t count = 0;
    for (std::size_t index = 0; index < mask.size(); ++index)
    {
      if (mask[index] != 0)
      {
        first = std::min<std::uint64_t>(first, (64 * index) + __builtin_ctzll(mask[index]));
        end   = (64 * index) + 64 - __builtin_clzll(mask[index]);
        count += __builtin_popcountll(mask[index]);
      }
    }
    if (count == 0 || count == end - first)
    {
      add_range(accesses, kind, {address + first, address + end});
    }
    else
    {
      accesses.push_back({kind, {address, address + block_size}, std::make_shared<block_mask>(mask)});
    }
  }
}

void add_record(kernel_marks& marks, const device::leaf_record& record, const device::exchange& shared)
{
  static_assert(access_kind{device::write_layer} == access_kind::write);
  static_assert(access_kind{device::read_layer + device::atomic} == access_kind::atomic_read);
  const std::uint32_t layer = device::layer_of(record.key);
  const std::uint64_t first = device::first_bit_of(record.key);
  const auto kind           = static_cast<access_kind>(layer % device::sectors);
  const unsigned shift      = layer >= device::sectors ? device::sector_shift : 0;
  const auto add_run        = [&](std::uint32_t begin, std::uint32_t end) {
    if (layer != device::loaded_maps)
    {
      return add_range(marks.accesses, kind, {(first + begin) << shift, (first + end) << shift});
    }
    for (std::uint32_t bit = begin; bit < end; ++bit)
    {
      marks.loaded_maps.push_back(bit);
    }
  };
  ++marks.leaves;
  if (layer == device::early_bounds)
  {
    std::array<device::instruction_bounds, device::bounds_in_leaf> entries{};
    std::memcpy(
      entries.data(), &shared.copies[record.end == 0 ? record.begin : 0], record.end == 0 ? sizeof entries : 0);
    std::copy_if(
      entries.begin(), entries.end(), std::back_inserter(marks.bounds), [](const auto& each) { return each.end != 0; });
  }
  else if (record.end != 0)
  {
    add_run(record.begin, record.end);
  }
  else if (layer < device::sectors)
  {
    add_byte_leaf(marks.accesses, kind, first, shared.copies[record.begin]);
  }
  else
  {
    for_each_run(shared.copies[record.begin].words, add_run);
  }
}

} // namespace

footprint_table::footprint_table(const driver_api& driver, std::size_t mebibytes)
    : driver_(driver)
{
  CUmodule module = nullptr;
  driver_.must(driver_.cuModuleLoadData(&module, races_read_back_code), "load the checker's kernels");
  driver_.must(driver_.cuModuleGetFunction(&begin_round_, module, "races_begin_round"), "load the checker's kernels");
  driver_.must(driver_.cuModuleGetFunction(&join_layers_, module, "races_join_layers"), "load the checker's kernels");
  driver_.must(driver_.cuModuleGetFunction(&read_back_, module, "races_read_back"), "load the checker's kernels");
  driver_.must(driver_.cuModuleGetFunction(&linger_, module, "races_linger"), "load the checker's kernels");
  int lowest  = 0;
  int highest = 0;
  driver_.must(driver_.cuCtxGetStreamPriorityRange(&lowest, &highest), "read the range of stream priorities");
  driver_.must(driver_.cuStreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING, highest),
               "create the checker's stream");

  const std::size_t bytes = table_bytes(driver_, mebibytes);
  CUdeviceptr memory      = 0;
  driver_.must(driver_.cuMemAlloc(&memory, bytes), "allocate the checker's GPU memory (see --gpu-memory)");
  table_                 = (memory + device::table_alignment - 1) / device::table_alignment * device::table_alignment;
  const std::size_t room = bytes - device::table_alignment - sizeof(device::table);
  leaf_count_            = room / (sizeof(std::uint64_t) + sizeof(device::leaf)) / 32 * 32;
  maps_understood_       = tensor_map_layout_holds(driver_, memory);

  void* pinned = nullptr;
  driver_.must(driver_.cuMemHostAlloc(&pinned, sizeof(device::exchange), CU_MEMHOSTALLOC_DEVICEMAP),
               "allocate pinned memory");
  shared_ = new (pinned) device::exchange{};

  constexpr const char* action = "clear the checker's GPU memory";
  driver_.must(driver_.cuMemsetD8Async(memory, 0, bytes, stream_), action);
  driver_.must(driver_.cuMemsetD32Async(table_ + offsetof(device::table, leaf_count), leaf_count_, 1, stream_), action);
  driver_.must(
    driver_.cuMemsetD8Async(table_ + offsetof(device::table, maps_understood), maps_understood_ ? 1 : 0, 1, stream_),
    action);
  // A kernel's first launch could wait for the program's work later.
  begin_reading({});
  linger(stream_, 0);
  end_lingering(0);
  driver_.must(driver_.cuStreamSynchronize(stream_), action);
}

// If this or the next one fails, so does the program's launch, which is counted then.
void footprint_table::upload_early_code(CUstream stream, std::uint64_t address, const std::vector<bool>& early)
{
  for (std::size_t index = 0; index < early.size(); ++index)
  {
    const std::uint32_t bit = device::code_bit_of(address + (16 * index));
    std::uint8_t& byte      = shared_->early_code[bit / 8];
    byte                    = (byte & ~(1U << (bit % 8))) | (early[index] ? 1U << (bit % 8) : 0);
  }
  const std::uint32_t first = device::code_bit_of(address) / 8;
  const std::uint32_t last  = device::code_bit_of(address + (16 * (early.size() - 1))) / 8;
  const std::uint32_t begin = first <= last ? first : 0;
  const std::uint32_t end   = first <= last ? last + 1 : device::early_code_bytes;
  driver_.cuMemcpyHtoDAsync(
    table_ + offsetof(device::table, early_code) + begin, &shared_->early_code[begin], end - begin, stream);
}

void footprint_table::linger(CUstream stream, std::uint32_t slot)
{
  __atomic_store_n(&shared_->is_launched[slot], false, __ATOMIC_SEQ_CST);
  std::array<void*, 3> arguments{&table_, &shared_, &slot};
  driver_.cuLaunchKernel(linger_, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr);
}

void footprint_table::end_lingering(std::uint32_t slot)
{
  __atomic_store_n(&shared_->is_launched[slot], true, __ATOMIC_SEQ_CST);
}

void footprint_table::start_round(std::uint32_t launches)
{
  const auto launch = [&](CUfunction kernel, std::uint32_t threads, std::vector<void*> arguments) {
    const unsigned blocks = (threads / block_threads) + 1;
    driver_.must(
      driver_.cuLaunchKernel(kernel, blocks, 1, 1, block_threads, 1, 1, 0, stream_, arguments.data(), nullptr),
      "read footprints");
  };
  launch(begin_round_, launches, {&table_, &shared_, &launches, &round_});
  launch(join_layers_, leaf_count_, {&table_, &round_});
  launch(read_back_, leaf_count_, {&table_, &shared_, &round_});
}

void footprint_table::begin_reading(const std::vector<std::uint32_t>& slots)
{
  std::copy(slots.begin(), slots.end(), shared_->slots);
  launches_ = slots.size();
  ++round_;
  start_round(launches_);
}

void footprint_table::take_records()
{
  auto* const begin = std::begin(shared_->records);
  auto* const end = std::find_if(begin, std::end(shared_->records), [](const auto& record) { return record.key == 0; });
  std::sort(begin, end, [](const auto& left, const auto& right) { return left.key < right.key; });
  for (auto* record = begin; record != end; ++record)
  {
    add_record(marks_[device::slot_of(record->key)], *record, *shared_);
    record->key = 0;
  }
}

bool footprint_table::continue_reading()
{
  const CUresult status = driver_.cuStreamQuery(stream_);
  if (status == CUDA_ERROR_NOT_READY)
  {
    return false;
  }
  driver_.must(status, "read footprints");
  take_records();
  if (std::exchange(shared_->leaves_left, false))
  {
    start_round(0);
    return false;
  }
  return true;
}

std::map<std::uint32_t, kernel_marks> footprint_table::take_marks()
{
  for (std::size_t index = 0; index < launches_; ++index)
  {
    if (const device::launch_status status = shared_->status[index];
        status.table_full || status.unknown_access || status.has_system_store)
    {
      marks_[shared_->slots[index]].status = status;
    }
  }
  return std::exchange(marks_, {});
}

} // namespace races
