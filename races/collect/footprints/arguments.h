// What a kernel's arguments tell.

#pragma once

#include "../code/footprint_inputs.h"
#include "tensor_maps.h"

#include <numeric>

namespace races
{

struct pointer_argument
{
  std::uint32_t word; // Its number among the 8-byte words of the arguments.
  std::uint64_t address;
  buffer memory;
  bool may_be_stale; // It lies in a large structure.
};

struct kernel_arguments
{
  std::vector<unsigned char> bytes;
  std::vector<pointer_argument> pointers; // The words that point into an allocation, in order.
  std::uint64_t geometry = 0; // A hash of the sizes of the grid, its blocks and their shared memory.

  // The words, with one value in place of all pointers.
  [[nodiscard]] std::vector<std::uint64_t> scalars() const;

  // Of those. It is never 0.
  [[nodiscard]] std::uint64_t hash() const;

  // Null if the word points to no live buffer.
  [[nodiscard]] const pointer_argument* pointer_at(std::uint32_t word) const;
};

template <class Sizes>
std::uint64_t geometry_of(const Sizes& sizes)
{
  const std::array all{sizes.gridDimX,
                       sizes.gridDimY,
                       sizes.gridDimZ,
                       sizes.blockDimX,
                       sizes.blockDimY,
                       sizes.blockDimZ,
                       sizes.sharedMemBytes};
  return std::accumulate(all.begin(), all.end(), std::uint64_t{0}, device::mix);
}

// Nothing for an address that is in no allocation.
using buffer_lookup = std::function<std::optional<buffer>(std::uint64_t address)>;

class argument_reader
{
public:
  argument_reader(session& state, const driver_api& driver, const memory_map& memory, buffer_lookup buffer_at)
      : session_(state)
      , driver_(driver)
      , memory_(memory)
      , buffer_at_(std::move(buffer_at))
  {}

  // Takes a launch's two ways of passing them. `function` may be a CUkernel.
  kernel_arguments inspect(CUfunction function, void** pointers, void** extra);

  // What a launch takes as `pointers` to be given these bytes.
  std::vector<void*> pointers_into(std::vector<unsigned char>& bytes, CUfunction function);

  // A module is gone, so its functions' handles may be used again.
  void forget_functions()
  {
    const auto lock = session_.lock();
    parameters_.clear();
  }

private:
  struct parameter
  {
    std::size_t offset;
    std::size_t size;
  };

  using layout = std::shared_ptr<const std::vector<parameter>>;

  layout parameters_of(CUfunction function);
  static std::vector<unsigned char> argument_bytes(const layout& parameters, void** pointers, void** extra);

  session& session_;
  const driver_api& driver_;
  const memory_map& memory_;
  buffer_lookup buffer_at_;
  std::unordered_map<CUfunction, layout> parameters_;
};

} // namespace races
