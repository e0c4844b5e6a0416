// What a kernel's arguments tell.

#pragma once

#include "tensor_maps.h"

namespace races
{

struct kernel_arguments
{
  std::vector<map_argument> maps;
  std::vector<std::uint64_t> pointers; // Those that point into an allocation.
  std::uint64_t hash = 1; // Of the others. It is never 0.
};

class argument_reader
{
public:
  argument_reader(session& state, const driver_api& driver, const memory_map& memory, tensor_maps& maps)
      : session_(state)
      , driver_(driver)
      , memory_(memory)
      , maps_(maps)
  {}

  // Takes a launch's two ways of passing them. `function` may be a CUkernel.
  kernel_arguments inspect(CUfunction function, void** pointers, void** extra);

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

  std::vector<parameter> parameters_of(CUfunction function);
  std::vector<unsigned char> argument_bytes(CUfunction function, void** pointers, void** extra);

  session& session_;
  const driver_api& driver_;
  const memory_map& memory_;
  tensor_maps& maps_;
  std::unordered_map<CUfunction, std::vector<parameter>> parameters_;
};

} // namespace races
