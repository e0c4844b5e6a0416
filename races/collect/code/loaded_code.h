// The code of the program's modules.

#pragma once

#include "../../../common/call_sites.h"
#include "../driver/driver.h"
#include "../session/session.h"
#include "footprint_inputs.h"
#include "kernel_code.h"
#include "line_table.h"

namespace races
{

struct loaded_module
{
  CUmodule handle;
  std::unordered_map<std::string, kernel_code> kernels;
  line_table lines;
  id number; // Unlike its handle, this is never another module's.
  std::vector<std::pair<std::string, byte_range>> constants{}; // The name and the offsets of each variable.
  std::optional<std::uint64_t> constant_bank{}; // Its address, or 0 if the driver does not tell.
  std::unordered_map<std::uint64_t, id> line_sites{}; // By the address of an instruction.
};

struct loaded_kernel
{
  std::shared_ptr<loaded_module> module;
  const std::string& name;
  const kernel_code& code;
  std::uint64_t address = 0; // Of its code. It is known once the kernel has been loaded for a dependent launch.
  CUfunction function   = nullptr; // This and its name for the model are known once it has been launched.
  id model_name         = 0;
  bool is_collective    = false;
  CUfunction copy       = nullptr; // The same kernel without patches, once that is loaded.
  std::optional<footprint_inputs> inputs{}; // Once it has been launched, if it could run from a copy.
  std::uint64_t copied_attributes = 0; // The version of the attributes that the copy has.
};

// Null for a kernel whose code we cannot read.
using kernel_ptr = std::shared_ptr<loaded_kernel>;

// Its functions take the session's lock.
class loaded_code
{
public:
  loaded_code(session& state, const driver_api& driver, call_sites& sites)
      : session_(state)
      , driver_(driver)
      , sites_(sites)
  {}

  void add(const Sanitizer_ResourceModuleData& module);
  void forget(CUmodule module);

  kernel_ptr find(const Sanitizer_LaunchData& launch);

  // The kernel that earlier launches with this handle, which may be a CUkernel, have turned out to run. It may be null.
  kernel_ptr launched_as(CUfunction handle, CUcontext context);
  void add_handle(CUfunction handle, CUcontext context, const kernel_ptr& kernel);

  // These two call the driver. The first has it load the kernel, as a launch would. `function` may be a CUkernel.
  kernel_ptr load(CUfunction function, CUcontext context);
  void locate_constants(const kernel_ptr& kernel);

  // For a kernel whose constants have been located.
  void add_constant_reads(const loaded_kernel& kernel, footprint& accesses);

  // The line of the instruction at that address, or 0.
  id site_at(const loaded_kernel& kernel, std::uint64_t address);

private:
  kernel_ptr find(CUmodule module, const char* name);

  session& session_;
  const driver_api& driver_;
  call_sites& sites_;
  std::unordered_map<CUmodule, std::shared_ptr<loaded_module>> modules_;
  std::map<std::pair<CUfunction, CUcontext>, kernel_ptr> launched_;
  std::map<std::pair<CUfunction, CUcontext>, kernel_ptr> handles_;
  std::map<std::pair<CUfunction, CUcontext>, kernel_ptr> loaded_;
};

} // namespace races
