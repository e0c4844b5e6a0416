#include "power_meter.h"

#include "../../common/find_symbol.h"

#include <array>

namespace stalls
{
namespace
{

// NVML's nvmlFieldValue_t, for a field in milliwatts.
struct power_field
{
  unsigned id;
  unsigned scope = 0;
  std::array<std::int64_t, 2> times{};
  int type            = 0;
  int status          = -1;
  unsigned milliwatts = 0;
};

constexpr unsigned instant_power = 186;
constexpr unsigned current_limit = 190;

} // namespace

// NVML numbers the devices in another order than CUDA does.
void* power_meter::handle_of(number device)
{
  int (*bus_id_of)(char* text, int size, int device) = nullptr;
  int (*start)()                                     = nullptr;
  int (*at_bus_id)(const char* text, void** device)  = nullptr;
  void* const driver                                 = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* const nvml                                   = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  std::array<char, 32> bus_id{};
  void* handle = nullptr;
  if (driver != nullptr && nvml != nullptr && common::find_symbol("cuDeviceGetPCIBusId", bus_id_of, driver)
      && common::find_symbol("nvmlInit_v2", start, nvml)
      && common::find_symbol("nvmlDeviceGetHandleByPciBusId_v2", at_bus_id, nvml)
      && common::find_symbol("nvmlDeviceGetFieldValues", read_fields_, nvml)
      && bus_id_of(bus_id.data(), bus_id.size(), static_cast<int>(device)) == 0 && start() == 0
      && at_bus_id(bus_id.data(), &handle) == 0)
  {
    return handle;
  }
  return nullptr;
}

std::optional<number> power_meter::load_of(number device)
{
  if (handles_.count(device) == 0)
  {
    handles_[device] = handle_of(device);
  }
  std::array fields{power_field{instant_power}, power_field{current_limit}};
  const auto& [draw, limit] = fields;
  if (handles_[device] == nullptr || read_fields_(handles_[device], fields.size(), fields.data()) != 0
      || draw.status != 0 || limit.status != 0 || limit.milliwatts == 0)
  {
    return std::nullopt;
  }
  return number{draw.milliwatts} * 1000 / limit.milliwatts;
}

} // namespace stalls
