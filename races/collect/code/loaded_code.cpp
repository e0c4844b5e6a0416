#include "loaded_code.h"

#include <utility>

namespace races
{

void loaded_code::add(const Sanitizer_ResourceModuleData& module)
{
  const cubin image{{module.pCubin, module.pCubin != nullptr ? module.cubinSize : 0}};
  auto loaded = std::make_shared<loaded_module>(
    loaded_module{module.module, kernels_in(image), line_table{image}, session_.new_id()});
  for (const cubin_symbol& each : constant_variables(image))
  {
    loaded->constants.emplace_back(each.name, byte_range{each.offset, each.offset + each.size});
  }
  const auto lock         = session_.lock();
  modules_[module.module] = std::move(loaded);
}

// Its functions' handles may be used again.
void loaded_code::forget(CUmodule module)
{
  const auto lock = session_.lock();
  modules_.erase(module);
  for (auto* const kernels : {&launched_, &handles_, &loaded_})
  {
    for (auto at = kernels->begin(); at != kernels->end();)
    {
      at = !at->second || at->second->module->handle == module ? kernels->erase(at) : std::next(at);
    }
  }
}

kernel_ptr loaded_code::find(CUmodule module, const char* name)
{
  const auto lock   = session_.lock();
  const auto loaded = modules_.find(module);
  if (loaded == modules_.end() || name == nullptr)
  {
    return nullptr;
  }
  const auto found = loaded->second->kernels.find(name);
  return found != loaded->second->kernels.end()
         ? std::make_shared<loaded_kernel>(loaded_kernel{loaded->second, found->first, found->second})
         : nullptr;
}

kernel_ptr loaded_code::find(const Sanitizer_LaunchData& launch)
{
  const auto lock         = session_.lock();
  const auto [at, is_new] = launched_.try_emplace({launch.function, launch.context});
  at->second              = is_new ? find(launch.module, launch.functionName) : at->second;
  if (is_new && at->second)
  {
    at->second->function   = launch.function;
    at->second->model_name = session_.name(launch.functionName);
  }
  return at->second;
}

kernel_ptr loaded_code::launched_as(CUfunction handle, CUcontext context)
{
  const auto lock  = session_.lock();
  const auto found = handles_.find({handle, context});
  return found != handles_.end() ? found->second : nullptr;
}

void loaded_code::add_handle(CUfunction handle, CUcontext context, const kernel_ptr& kernel)
{
  const auto lock             = session_.lock();
  handles_[{handle, context}] = kernel;
}

kernel_ptr loaded_code::load(CUfunction function, CUcontext context)
{
  const std::pair key{function, context};
  if (const auto lock = session_.lock(); loaded_.count(key) != 0)
  {
    return loaded_[key];
  }
  CUmodule module  = nullptr;
  const char* name = nullptr;
  {
    const context_scope scope{driver_, context};
    const bool was_in_ours = std::exchange(this_thread().in_collector, false); // The module is the program's.
    if (CUfunction of_kernel = nullptr;
        driver_.cuKernelGetFunction(&of_kernel, reinterpret_cast<CUkernel>(function)) == CUDA_SUCCESS)
    {
      function = of_kernel;
    }
    driver_.cuFuncLoad(function);
    driver_.cuFuncGetModule(&module, function);
    driver_.cuFuncGetName(&name, function);
    this_thread().in_collector = was_in_ours;
  }
  const kernel_ptr kernel = find(module, name);
  std::uint64_t size      = 0;
  const bool is_located =
    kernel && driver_.sanitizerGetFunctionPcAndSize(module, name, &kernel->address, &size) == SANITIZER_SUCCESS;
  const auto lock     = session_.lock();
  return loaded_[key] = is_located ? kernel : nullptr;
}

void loaded_code::locate_constants(const kernel_ptr& kernel)
{
  if (!kernel || kernel->code.constants.empty()
      || session_.with_lock([&] { return kernel->module->constant_bank.has_value(); }))
  {
    return;
  }
  loaded_module& module = *kernel->module;
  std::uint64_t bank    = 0;
  for (auto each = module.constants.begin(); each != module.constants.end() && bank == 0; ++each)
  {
    CUdeviceptr address = 0;
    bank = driver_.cuModuleGetGlobal(&address, nullptr, module.handle, each->first.c_str()) == CUDA_SUCCESS
           ? address - each->second.begin
           : 0;
  }
  const auto lock      = session_.lock();
  module.constant_bank = bank;
  for (auto each = module.constants.begin(); each != module.constants.end() && bank != 0; ++each)
  {
    operation variable = make_operation(operation_kind::allocate_block);
    variable.address   = bank + each->second.begin;
    variable.value     = each->second.size();
    variable.memory    = memory_kind::constant;
    variable.name      = session_.name(each->first);
    session_.emit(std::move(variable));
  }
}

// If the driver finds none of the variables by name, neither can the program, which then cannot copy to them.
void loaded_code::add_constant_reads(const loaded_kernel& kernel, footprint& accesses)
{
  const auto lock          = session_.lock();
  const std::uint64_t bank = kernel.module->constant_bank.value_or(0);
  for (auto each = kernel.code.constants.begin(); each != kernel.code.constants.end() && bank != 0; ++each)
  {
    accesses.push_back({each->kind, {bank + each->range.begin, bank + each->range.end}, nullptr});
  }
}

id loaded_code::site_at(const loaded_kernel& kernel, std::uint64_t address)
{
  const auto lock         = session_.lock();
  const auto [at, is_new] = kernel.module->line_sites.try_emplace(address);
  if (is_new && address - kernel.address < kernel.code.instructions * instruction_bytes)
  {
    at->second = sites_.in_kernel(kernel.module->lines.lines_at(kernel.name, address - kernel.address));
  }
  return at->second;
}

} // namespace races
