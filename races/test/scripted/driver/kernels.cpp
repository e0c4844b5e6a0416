// Launches.

#include "kernels.h"

#include "../touch.h"
#include "footprints.h"
#include "memory.h"
#include "streams.h"

#include <cstring>
#include <numeric>

namespace scripted
{
namespace
{

std::vector<std::size_t> parameter_sizes(const CUfunc_st& function)
{
  if (function.name == "races_begin_round")
  {
    return {8, 8, 4, 4};
  }
  if (function.name == "races_join_layers")
  {
    return {8, 4};
  }
  if (function.name == "races_read_back" || function.name == "races_linger")
  {
    return {8, 8, 4};
  }
  return {sizeof(touch_arguments)};
}

template <class Value>
Value argument(const operation& content, std::size_t index)
{
  Value value;
  std::memcpy(&value, content.arguments.at(index).data(), sizeof value);
  return value;
}

action collector_action(const operation& content, CUcontext context)
{
  return {[=] {
    auto& marks = *reinterpret_cast<races::device::table*>(gpu_view(argument<CUdeviceptr>(content, 0)));
    auto& host  = *reinterpret_cast<races::device::exchange*>(gpu_view(argument<CUdeviceptr>(content, 1)));
    if (content.kernel.func->name == "races_begin_round")
    {
      begin_round(marks, host, argument<std::uint32_t>(content, 2), argument<std::uint32_t>(content, 3));
    }
    else if (content.kernel.func->name == "races_linger")
    {
      marks.status[argument<std::uint32_t>(content, 2)].is_lingering = true; // Until the next kernel has run.
    }
    else
    {
      read_back(context, marks, host, argument<std::uint32_t>(content, 2));
    }
    return true;
  }};
}

bool run_touch(touch_arguments given, const CUfunc_st& function, CUcontext context, const marker& marks)
{
  const std::string& name = function.name;
  given.write += name == "scatters" ? *reinterpret_cast<const std::uint32_t*>(gpu_view(given.read)) : 0;
  const auto is_illegal = [](CUdeviceptr address, bool is_used) {
    return is_used && kind_of(address) == memory_kind::pageable;
  };
  if (is_scripted("fault", name) || is_illegal(given.read, given.read_bytes != 0)
      || is_illegal(given.write, given.write_bytes != 0) || is_illegal(given.spin_on, given.spin_on != 0))
  {
    context->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    return true;
  }
  if (given.spin_on != 0 && *reinterpret_cast<volatile std::uint32_t*>(gpu_view(given.spin_on)) == 0)
  {
    return false;
  }
  if (given.write_bytes != 0)
  {
    std::memset(gpu_view(given.write), static_cast<int>(given.fill), given.write_bytes);
  }
  if (is_scripted("full", name))
  {
    marks.report_full_table();
    return true;
  }
  const std::uint32_t strength = given.is_volatile != 0 ? races::device::atomic : 0;
  marks.mark(races::device::read_layer + races::device::atomic, given.spin_on, given.spin_on != 0 ? 4 : 0);
  const bool has_waited = name != "waits_if_filled" || given.fill != 0;
  marks.at(first_instruction(function, {0x980, 0x981}), has_waited, given.read, given.read_bytes)
    .mark(races::device::read_layer + strength, given.read, given.read_bytes);
  marks.at(first_instruction(function, {0x985, 0x986}) + 1, has_waited, given.write, given.write_bytes)
    .mark(races::device::write_layer + strength, given.write, given.write_bytes);
  marks.end_lingering();
  return true;
}

} // namespace

operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& kernel)
{
  require(kernel.func != nullptr && kernel.kernelParams != nullptr);
  operation content{CU_GRAPH_NODE_TYPE_KERNEL, kernel};
  content.kernel.kernelParams = nullptr;
  for (const std::size_t size : parameter_sizes(*kernel.func))
  {
    const auto* const bytes = static_cast<const char*>(kernel.kernelParams[content.arguments.size()]);
    content.arguments.emplace_back(bytes, bytes + size);
  }
  return content;
}

Sanitizer_LaunchData describe(const CUDA_KERNEL_NODE_PARAMS& kernel, CUstream_st& stream, Sanitizer_Launch_st& launch)
{
  Sanitizer_LaunchData data{};
  data.context = data.apiContext = stream.context;
  data.stream = data.apiStream = &stream;

  data.module       = kernel.func->module;
  data.function     = kernel.func;
  data.functionName = kernel.func->name.c_str();
  data.gridDim_x    = kernel.gridDimX;
  data.gridDim_y    = kernel.gridDimY;
  data.gridDim_z    = kernel.gridDimZ;
  data.blockDim_x   = kernel.blockDimX;
  data.blockDim_y   = kernel.blockDimY;
  data.blockDim_z   = kernel.blockDimZ;
  data.gridId       = launch.next_grid_id++;
  data.hLaunch      = &launch;
  return data;
}

action kernel_action(const operation& content, const Sanitizer_LaunchData& launch)
{
  const std::string& name = launch.function->name;
  if (name == "races_begin_round" || name == "races_read_back" || name == "races_linger")
  {
    return collector_action(content, launch.context);
  }
  if (name == "races_join_layers") // It changes no footprint, only the size of one.
  {
    return {};
  }
  const auto given = argument<touch_arguments>(content, 0);
  const marker marks{
    launch.context, launch.module->is_patched ? launch.hLaunch->callback_data : nullptr, launch.gridId};
  return {
    [=, function = *launch.function, context = launch.context] { return run_touch(given, function, context, marks); },
    given.write_bytes != 0 && kind_of(given.write) != memory_kind::device};
}

SCRIPTED_FUNCTION(cuFuncGetParamInfo)
{
  std::vector<std::size_t> sizes = parameter_sizes(*given.func);
  require(given.paramIndex < sizes.size());
  *given.paramSize = sizes[given.paramIndex];
  sizes.resize(given.paramIndex);
  *given.paramOffset = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
}

namespace
{

void launch_kernel(const operation& content, CUstream handle)
{
  CUstream_st& stream = stream_of(handle);
  require(content.kernel.func->module->context == stream.context, CUDA_ERROR_INVALID_HANDLE);
  const int most_shared =
    std::max(48 << 10, content.kernel.func->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES]);
  require(static_cast<int>(content.kernel.sharedMemBytes) <= most_shared);
  if (!capture(stream, content))
  {
    Sanitizer_Launch_st launch{stream.context->next_grid_id++};
    const Sanitizer_LaunchData data = describe(content.kernel, stream, launch);
    deliver(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, &data);
    append(stream, kernel_action(content, data));
    deliver(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_END, &data);
  }
}

template <class Sizes, class Parameters>
operation kernel_operation(const Sizes& sizes, const Parameters& given)
{
  // clang-format off
  return scripted::kernel_operation({
    given.f, sizes.gridDimX, sizes.gridDimY, sizes.gridDimZ, sizes.blockDimX, sizes.blockDimY, sizes.blockDimZ,
    sizes.sharedMemBytes, given.kernelParams, given.extra, nullptr, nullptr});
  // clang-format on
}

} // namespace

SCRIPTED_FUNCTION(cuLaunchKernel)
{
  launch_kernel(kernel_operation(given, given), given.hStream);
}

// Its one attribute makes it a dependent launch, which nevertheless runs after the kernel before it.
SCRIPTED_FUNCTION(cuLaunchKernelEx)
{
  require(given.config->numAttrs == 1
            && given.config->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
          CUDA_ERROR_NOT_SUPPORTED);
  operation content    = kernel_operation(*given.config, given);
  content.is_dependent = true;
  launch_kernel(content, given.config->hStream);
}

} // namespace scripted
