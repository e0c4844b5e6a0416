// Modules and their patching. A module is a cubin, or PTX, of which we know only `touch`, by two names.

#include "kernels.h"
#include "memory.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include <dlfcn.h>

namespace scripted
{
namespace
{

SanitizerResult scripted_result(const char* function)
{
  return is_scripted("fail", function) ? SANITIZER_ERROR_UNKNOWN : SANITIZER_SUCCESS;
}

// In a cubin, the program headers come last.
std::string image_at(const char* image)
{
  Elf64_Ehdr header{};
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0)
  {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(image_at), &library);
    const std::string_view entry = std::strstr(image, ".entry ") != nullptr ? std::strstr(image, ".entry ") + 7 : "";
    const std::string name{entry.substr(0, entry.find('('))};
    std::ifstream file{std::filesystem::path{library.dli_fname}.replace_filename("../" + name + ".cubin")};
    return file ? std::string{std::istreambuf_iterator<char>{file}, {}} : image;
  }
  std::memcpy(&header, image, sizeof header);
  return {image, header.e_phoff + (std::size_t{header.e_phnum} * header.e_phentsize)};
}

std::string_view code_of(CUmodule module, const std::string& name)
{
  return races::cubin{module->image}.section(".text." + name);
}

// Any address serves that is aligned, and the same each time.
std::uint64_t address_of(CUmodule module, std::string_view code)
{
  return (reinterpret_cast<std::uint64_t>(module) << 20U) + (code.data() - module->image.data());
}

} // namespace

std::uint64_t first_instruction(const CUfunc_st& function, std::initializer_list<unsigned> opcodes)
{
  const std::string_view code = code_of(function.module, function.name);
  for (std::size_t offset = 0; offset < code.size(); offset += 16)
  {
    unsigned low = 0;
    std::memcpy(&low, &code[offset], sizeof low);
    if (std::find(opcodes.begin(), opcodes.end(), low & 0xFFFU) != opcodes.end())
    {
      return address_of(function.module, code) + offset;
    }
  }
  return 0;
}

// As on a GPU, it waits for all work.
SCRIPTED_FUNCTION(cuModuleLoadData)
{
  wait_for(required_context());
  CUmodule module = *given.module = new CUmod_st{required_context()};
  module->image                   = image_at(static_cast<const char*>(given.image));
  if (const std::size_t size = races::cubin{module->image}.section(".nv.constant3").size(); size != 0)
  {
    module->constants = allocate_device(size);
  }
  const Sanitizer_ResourceModuleData data{
    required_context(), module, module->image.size(), module->image.data(), nullptr};
  deliver(SANITIZER_CB_DOMAIN_RESOURCE, SANITIZER_CBID_RESOURCE_MODULE_LOADED, &data);
  module->image = races::cubin{module->image}.architecture() != 0 ? module->image : "";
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

SCRIPTED_FUNCTION(cuModuleGetGlobal)
{
  const races::cubin image{given.hmod->image};
  const auto found = std::find_if(
    image.symbols().begin(), image.symbols().end(), [&](const auto& each) { return each.name == given.name; });
  require(found != image.symbols().end(), CUDA_ERROR_NOT_FOUND);
  *given.dptr = given.hmod->constants + found->offset;
}

// The sanitizer's headers have no structures for these two.
extern "C" CUresult cuFuncLoad(CUfunction)
{
  return CUDA_SUCCESS;
}

extern "C" CUresult cuFuncGetName(const char** name, CUfunction hfunc)
{
  *name = hfunc->name.c_str();
  return CUDA_SUCCESS;
}

SCRIPTED_FUNCTION(cuFuncSetAttribute)
{
  given.hfunc->attributes[given.attrib] = given.value;
}

SCRIPTED_FUNCTION(cuFuncGetAttribute)
{
  *given.pi = given.hfunc->attributes[given.attrib];
}

SCRIPTED_FUNCTION(cuFuncGetModule)
{
  *given.hmod = given.hfunc->module;
}

extern "C" SanitizerResult
sanitizerGetFunctionPcAndSize(CUmodule module, const char* function, std::uint64_t* pc, std::uint64_t* size)
{
  const std::string_view code = code_of(module, function);
  *pc                         = address_of(module, code);
  *size                       = code.size();
  return scripted_result(__func__);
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
