// Copies of the program's modules without patches, from which unmarked launches run.
//
// Loading code waits for the GPU. So a kernel's copy is loaded only while nothing there can be waiting for the host,
// and until then its launches are marked.

#pragma once

#include "reader.h"

namespace races
{

class module_copies
{
public:
  module_copies(session& state, const driver_api& driver, footprint_reader& reader)
      : session_(state)
      , driver_(driver)
      , reader_(reader)
  {}

  void add(const Sanitizer_ResourceModuleData& module);
  void forget(CUmodule module);
  void forget(CUcontext context);

  // Fills in the kernel's `inputs`, from the code that is kept for its copy.
  void analyse(loaded_kernel& kernel);

  // The copy of a kernel that has been launched, with that kernel's attributes. Null if there is none for now. It calls
  // the driver.
  CUfunction copy_of(loaded_kernel& kernel);

  // Runs `action` while the function may have that much dynamic shared memory, though the program has lowered its
  // limit.
  void with_shared_memory(CUfunction function, int bytes, const std::function<void()>& action);

  // The program has set an attribute of a function or a CUkernel.
  void set_attribute(const void* handle, int attribute, int value);

  // Around each call that can give a stream work which waits for the host. The first waits while a copy is loaded.
  void begin_issuing();
  void end_issuing();

private:
  struct module_copy
  {
    CUcontext context;
    std::string image;
    CUmodule handle = nullptr;
    bool has_failed = false;
  };

  bool wait_until_alone();
  void load(loaded_kernel& kernel);
  bool copy_attributes(const loaded_kernel& kernel);

  session& session_;
  const driver_api& driver_;
  footprint_reader& reader_;
  std::unordered_map<CUmodule, std::shared_ptr<module_copy>> copies_;
  std::vector<std::shared_ptr<module_copy>> unused_; // Their originals are gone.
  std::size_t image_bytes_ = 0;
  std::map<std::pair<const void*, int>, int> attributes_;
  std::uint64_t attributes_version_ = 1;
  std::mutex loading_;
  std::atomic<bool> is_loading_{false};
  std::atomic<int> issuing_threads_{0};
};

} // namespace races
