// Modules, their patching, and launches.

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
  if (function.name == "races_read_back")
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

action read_back_action(const operation& content, CUcontext context)
{
  return {[=] {
    auto& marks = *reinterpret_cast<races::device::table*>(gpu_view(argument<CUdeviceptr>(content, 0)));
    auto& host  = *reinterpret_cast<races::device::exchange*>(gpu_view(argument<CUdeviceptr>(content, 1)));
    if (content.kernel.func->name == "races_begin_round")
    {
      begin_round(marks, host, argument<std::uint32_t>(content, 2), argument<std::uint32_t>(content, 3));
    }
    else
    {
      read_back(context, marks, host, argument<std::uint32_t>(content, 2));
    }
    return true;
  }};
}

bool run_touch(const touch_arguments& given, const std::string& name, CUcontext context, const marker& marks)
{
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
  marks.mark(races::device::read_layer + strength, given.read, given.read_bytes);
  marks.mark(races::device::write_layer + strength, given.write, given.write_bytes);
  return true;
}

SanitizerResult scripted_result(const char* function)
{
  return is_scripted("fail", function) ? SANITIZER_ERROR_UNKNOWN : SANITIZER_SUCCESS;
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
  if (name == "races_begin_round" || name == "races_read_back")
  {
    return read_back_action(content, launch.context);
  }
  if (name == "races_join_layers") // It changes no footprint, only the size of one.
  {
    return {};
  }
  const auto given = argument<touch_arguments>(content, 0);
  const marker marks{
    launch.context, launch.module->is_patched ? launch.hLaunch->callback_data : nullptr, launch.gridId};
  return {[=, context = launch.context] { return run_touch(given, name, context, marks); },
          given.write_bytes != 0 && kind_of(given.write) == memory_kind::pinned};
}

SCRIPTED_FUNCTION(cuModuleLoadData)
{
  *given.module           = new CUmod_st{required_context()};
  const auto* const image = static_cast<const char*>(given.image);
  const Sanitizer_ResourceModuleData data{required_context(), *given.module, std::strlen(image), image, nullptr};
  deliver(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED, &data);
}

SCRIPTED_FUNCTION(cuModuleUnload)
{
  const Sanitizer_ResourceModuleData data{given.hmod->context, given.hmod, 0, nullptr, nullptr};
  deliver(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING, &data);
  delete given.hmod;
}

SCRIPTED_FUNCTION(cuModuleGetFunction)
{
  *given.hfunc = &given.hmod->functions.try_emplace(given.name, CUfunc_st{given.hmod, given.name}).first->second;
}

SCRIPTED_FUNCTION(cuFuncGetParamInfo)
{
  std::vector<std::size_t> sizes = parameter_sizes(*given.func);
  require(given.paramIndex < sizes.size());
  *given.paramSize = sizes[given.paramIndex];
  sizes.resize(given.paramIndex);
  *given.paramOffset = std::accumulate(sizes.begin(), sizes.end(), std::size_t{0});
}

SCRIPTED_FUNCTION(cuLaunchKernel)
{
  // clang-format off
  const operation content = kernel_operation({
    given.f, given.gridDimX, given.gridDimY, given.gridDimZ, given.blockDimX, given.blockDimY, given.blockDimZ,
    given.sharedMemBytes, given.kernelParams, given.extra, nullptr, nullptr});
  // clang-format on
  CUstream_st& stream = stream_of(given.hStream);
  require(given.f->module->context == stream.context, CUDA_ERROR_INVALID_HANDLE);
  if (!capture(stream, content))
  {
    Sanitizer_Launch_st launch{stream.context->next_grid_id++};
    const Sanitizer_LaunchData data = describe(content.kernel, stream, launch);
    deliver(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_BEGIN, &data);
    append(stream, kernel_action(content, data));
    deliver(SANITIZER_CB_DOMAIN_LAUNCH, SANITIZER_CBID_LAUNCH_END, &data);
  }
}

extern "C" SanitizerResult sanitizerAddPatches(const void*, CUcontext)
{
  return scripted_result(__func__);
}

extern "C" SanitizerResult sanitizerPatchInstructions(const Sanitizer_InstructionId, CUmodule, const char*)
{
  return scripted_result(__func__);
}

extern "C" SanitizerResult sanitizerPatchModule(CUmodule module)
{
  const std::lock_guard lock{global<std::mutex>()};
  module->is_patched = scripted_result(__func__) == SANITIZER_SUCCESS;
  return scripted_result(__func__);
}

extern "C" SanitizerResult
sanitizerSetLaunchCallbackData(Sanitizer_LaunchHandle launch, CUfunction, Sanitizer_StreamHandle, const void* userdata)
{
  if (scripted_result(__func__) == SANITIZER_SUCCESS && launch->callback_data == nullptr)
  {
    launch->callback_data = userdata;
  }
  return scripted_result(__func__);
}

} // namespace scripted
