// A context's table of marks in GPU memory, and how finished launches are read from it.

#pragma once

#include "../../model/access.h"
#include "../driver/driver.h"
#include "device/table.h"

#include <map>

namespace races
{

struct kernel_marks
{
  footprint accesses;
  std::vector<std::uint32_t> loaded_maps;
  std::vector<device::instruction_bounds> bounds;
  device::launch_status status{};
  std::uint64_t leaves = 0;
};

// It is used with its context current, and its resources end with that context. Failures throw std::runtime_error.
class footprint_table
{
public:
  // A size of 0 stands for the default.
  footprint_table(const driver_api& driver, std::size_t mebibytes);

  [[nodiscard]] const void* callback_data(device::slot_block slots, bool finds_early) const
  {
    return reinterpret_cast<const void*>(table_ + slots.code() + (finds_early ? device::finds_early_accesses : 0));
  }

  // Tells the stream's later kernels which of the instructions from that address on come before a grid wait.
  void upload_early_code(CUstream stream, std::uint64_t address, const std::vector<bool>& early);

  // The first goes before the launch of the slot's kernel, and the second after it.
  void linger(CUstream stream, std::uint32_t slot);
  void end_lingering(std::uint32_t slot);

  [[nodiscard]] std::uint32_t leaf_count() const
  {
    return leaf_count_;
  }

  [[nodiscard]] bool understands_tensor_maps() const
  {
    return maps_understood_;
  }

  // Starts to read these slots, at most device::exchange::most_launches of them. It does not wait for the GPU.
  void begin_reading(const std::vector<std::uint32_t>& slots);

  // Takes what has arrived. Returns true once that is everything.
  bool continue_reading();

  // By slot. The slots are free again.
  std::map<std::uint32_t, kernel_marks> take_marks();

private:
  void start_round(std::uint32_t launches);
  void take_records();

  const driver_api& driver_;
  CUstream stream_          = nullptr;
  CUfunction begin_round_   = nullptr;
  CUfunction join_layers_   = nullptr;
  CUfunction read_back_     = nullptr;
  CUfunction linger_        = nullptr;
  CUdeviceptr table_        = 0;
  device::exchange* shared_ = nullptr;
  std::uint32_t leaf_count_ = 0;
  std::uint32_t round_      = 0;
  std::size_t launches_     = 0;
  bool maps_understood_     = false;
  std::map<std::uint32_t, kernel_marks> marks_;
};

} // namespace races
