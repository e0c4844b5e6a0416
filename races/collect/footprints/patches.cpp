#include "patches.h"

#include "device_code.h"

#include <cstring>

namespace races
{
namespace
{

// No callback comes for such a launch, but the module names the driver's routine for it.
bool launches_from_device(const Sanitizer_ResourceModuleData& module)
{
  constexpr std::string_view routine = "__cuda_syscall_cnpv2LaunchDevice";
  return module.pCubin != nullptr && memmem(module.pCubin, module.cubinSize, routine.data(), routine.size()) != nullptr;
}

} // namespace

void module_patches::patch(const Sanitizer_ResourceModuleData& module)
{
  const std::lock_guard<std::recursive_mutex> only_one{patching_};
  if (with_patches_.insert(module.context).second)
  {
    driver_.must(driver_.sanitizerAddPatches(races_patches_code, module.context), "instrument kernels on this GPU");
  }
  if (launches_from_device(module))
  {
    session_.count_unchecked(reason::device_launches);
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
    return driver_.sanitizerPatchInstructions(patch.first, module.module, patch.second) == SANITIZER_SUCCESS;
  };
  if (std::all_of(std::begin(patches), std::end(patches), add)
      && driver_.sanitizerPatchModule(module.module) == SANITIZER_SUCCESS)
  {
    const auto lock = session_.lock();
    patched_.insert(module.module);
  }
}

void module_patches::forget(CUmodule module)
{
  const auto lock = session_.lock();
  patched_.erase(module);
}

void module_patches::forget(CUcontext context)
{
  const std::lock_guard<std::recursive_mutex> only_one{patching_};
  with_patches_.erase(context);
}

bool module_patches::is_patched(CUmodule module) const
{
  const auto lock = session_.lock();
  return patched_.count(module) != 0;
}

} // namespace races
