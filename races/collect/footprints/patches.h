// Patches the program's modules, so that their kernels mark what they touch.

#pragma once

#include "../driver/driver.h"
#include "../session/session.h"

namespace races
{

class module_patches
{
public:
  module_patches(session& state, const driver_api& driver)
      : session_(state)
      , driver_(driver)
  {}

  void patch(const Sanitizer_ResourceModuleData& module);
  void forget(CUmodule module);
  void forget(CUcontext context);
  [[nodiscard]] bool is_patched(CUmodule module) const;

private:
  session& session_;
  const driver_api& driver_;
  std::recursive_mutex patching_; // The sanitizer's patching functions must not run concurrently.
  std::set<CUcontext> with_patches_;
  std::set<CUmodule> patched_;
};

} // namespace races
