// A GPU's power draw, from NVML, which comes with the driver.

#pragma once

#include "../model/records.h"

#include <map>
#include <optional>

namespace stalls
{

class power_meter
{
public:
  // The draw in thousandths of the power limit, if the device tells both. The first call starts NVML.
  std::optional<number> load_of(number device);

private:
  void* handle_of(number device);

  int (*read_fields_)(void* device, int count, void* fields) = nullptr;
  std::map<number, void*> handles_;
};

} // namespace stalls
