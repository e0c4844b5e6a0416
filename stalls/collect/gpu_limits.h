// How much of a GPU a kernel occupies, which decides whether another can run beside it.

#pragma once

#include "../model/records.h"
#include "cupti_api.h"

#include <vector>

namespace stalls
{

class gpu_limits
{
public:
  // Asks the driver, which must have started.
  static gpu_limits query();

  // Out of `whole_gpu`.
  [[nodiscard]] number share_of(const CUpti_ActivityKernel10& kernel) const;

  // The usual rate of a copy of pinned memory for the first GPU's generation of PCI Express, in GB/s.
  [[nodiscard]] int link_speed() const
  {
    return generation_ >= 9 ? 52 : generation_ == 8 ? 25 : 12;
  }

private:
  // The last three are those of one multiprocessor.
  struct device
  {
    int multiprocessors;
    int threads;
    int registers;
    int shared_bytes;
  };

  std::vector<device> devices_;
  int generation_ = 0;
};

inline number blocks_of(const CUpti_ActivityKernel10& kernel)
{
  return number{kernel.gridX} * kernel.gridY * kernel.gridZ;
}

} // namespace stalls
