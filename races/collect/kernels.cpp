#include "kernels.h"

#include "device_code.h"
#include "host_watch.h"
#include "memory_map.h"
#include "nvtx.h"

#include <cstring>
#include <set>

namespace races
{
namespace
{

struct parameter
{
  std::size_t offset;
  std::size_t size;
};

struct module_state
{
  std::recursive_mutex patching; // The sanitizer's patching functions must not run concurrently.
  std::set<CUcontext> with_patches;
  std::set<CUmodule> patched;
  std::unordered_map<CUfunction, std::vector<parameter>> parameters;
};

std::vector<parameter> parameters_of(CUfunction function)
{
  auto& known = immortal<module_state>().parameters;
  if (const locked_session locked; known.count(function) != 0)
  {
    return known[function];
  }
  std::vector<parameter> found;
  for (parameter next{};
       driver.cuKernelGetParamInfo(reinterpret_cast<CUkernel>(function), found.size(), &next.offset, &next.size)
         == CUDA_SUCCESS
       || driver.cuFuncGetParamInfo(function, found.size(), &next.offset, &next.size) == CUDA_SUCCESS;)
  {
    found.push_back(next);
  }
  const locked_session locked;
  return known[function] = found;
}

std::vector<unsigned char> argument_bytes(CUfunction function, void** pointers, void** extra)
{
  std::vector<unsigned char> bytes;
  if (pointers != nullptr)
  {
    for (const parameter& each : parameters_of(function))
    {
      bytes.resize(std::max(bytes.size(), each.offset + each.size));
      std::memcpy(&bytes[each.offset], *pointers++, each.size);
    }
    return bytes;
  }
  const unsigned char* buffer = nullptr;
  std::size_t size            = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
  {
    buffer = extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER ? static_cast<const unsigned char*>(extra[1]) : buffer;
    size   = extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE ? *static_cast<const std::size_t*>(extra[1]) : size;
  }
  return {buffer, buffer + (buffer != nullptr ? size : 0)};
}

// No callback comes for such a launch, but the module names the driver's routine for it.
bool launches_from_device(const Sanitizer_ResourceModuleData& module)
{
  constexpr std::string_view routine = "__cuda_syscall_cnpv2LaunchDevice";
  return module.pCubin != nullptr && memmem(module.pCubin, module.cubinSize, routine.data(), routine.size()) != nullptr;
}

} // namespace

void patch_module(const Sanitizer_ResourceModuleData& module)
{
  module_state& state = immortal<module_state>();
  const std::lock_guard<std::recursive_mutex> lock{state.patching};
  if (state.with_patches.insert(module.context).second)
  {
    must(sanitizer.sanitizerAddPatches(races_patches_code, module.context), "instrument kernels on this GPU");
  }
  if (launches_from_device(module))
  {
    count_unchecked("device_launches");
  }
  constexpr std::pair<Sanitizer_InstructionId, const char*> patches[] = {
    {SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "races_access"},
    {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "races_async_copy"},
    {SANITIZER_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED, "races_bulk_load"},
    {SANITIZER_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL, "races_bulk_store"},
    {SANITIZER_INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL, "races_bulk_reduce"},
    {SANITIZER_INSTRUCTION_TMA_LOAD, "races_tensor_load"},
    {SANITIZER_INSTRUCTION_DEVICE_SIDE_MALLOC, "races_use_heap"},
    {SANITIZER_INSTRUCTION_DEVICE_ALIGNED_MALLOC, "races_use_heap"},
    {SANITIZER_INSTRUCTION_DEVICE_SIDE_FREE, "races_use_heap"},
  };
  const auto add = [&](const auto& patch) {
    return sanitizer.sanitizerPatchInstructions(patch.first, module.module, patch.second) == SANITIZER_SUCCESS;
  };
  if (std::all_of(std::begin(patches), std::end(patches), add)
      && sanitizer.sanitizerPatchModule(module.module) == SANITIZER_SUCCESS)
  {
    const locked_session locked;
    state.patched.insert(module.module);
  }
}

void forget_module(const Sanitizer_ResourceModuleData& module)
{
  const locked_session locked;
  immortal<module_state>().patched.erase(module.module);
  immortal<module_state>().parameters.clear();
}

void forget_patches_of(CUcontext context)
{
  const std::lock_guard<std::recursive_mutex> lock{immortal<module_state>().patching};
  immortal<module_state>().with_patches.erase(context);
}

kernel_arguments inspect_arguments(CUfunction function, void** pointers, void** extra)
{
  const std::vector<unsigned char> bytes = argument_bytes(function, pointers, extra);
  kernel_arguments found{find_tensor_maps(bytes), {}};
  const locked_session locked;
  for (std::size_t offset = 0; offset + sizeof(void*) <= bytes.size(); offset += sizeof(void*))
  {
    std::uint64_t address = 0;
    std::memcpy(&address, &bytes[offset], sizeof address);
    if (const std::optional<byte_range> pinned = address != 0 ? pinned_allocation(address) : std::nullopt)
    {
      found.pinned.push_back(*pinned);
    }
  }
  return found;
}

started_kernel start_kernel(const Sanitizer_LaunchData& launch, launch_slots slots)
{
  const std::uint32_t slot = assign_slot(launch, slots);
  const locked_session locked;
  const bool is_patched = immortal<module_state>().patched.count(launch.module) != 0;
  return {locked->name(launch.functionName != nullptr ? launch.functionName : ""),
          is_patched ? slot : 0,
          is_patched && slots.block.size == 0 ? "gpu_memory" : "unpatched"};
}

void issue_kernel(id stream,
                  id site,
                  const started_kernel& kernel,
                  const kernel_arguments& arguments,
                  std::vector<pending_kernel>& pending)
{
  const locked_session locked;
  operation op = make_operation(operation_kind::work, stream, kernel.slot != 0 ? locked->new_id() : 0, site);
  op.name      = kernel.name;
  op.range     = current_range();
  if (kernel.slot != 0)
  {
    pending.push_back({op.object, kernel.slot, arguments.maps});
  }
  else
  {
    count_unchecked(kernel.obstacle);
  }
  emit(std::move(op));
  // It may write the pinned memory that it is given, perhaps to tell the host that earlier copies are over.
  for (const byte_range range : arguments.pinned)
  {
    note_gpu_write(range);
  }
  if (!arguments.pinned.empty())
  {
    drop_watches_before(stream);
  }
}

} // namespace races
