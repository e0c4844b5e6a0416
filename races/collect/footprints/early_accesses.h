// Tells what a programmatic dependent launch does before its grid wait from the rest. The wait has no patch point.
//
// The kernel's code shows the instructions that can only come before the wait, and the patches mark their accesses
// apart. Where a path through the code skips the wait, a kernel of ours goes first and lingers, to see what happens.

#pragma once

#include "reader.h"

namespace races
{

// Its functions take the session's lock.
class early_accesses
{
public:
  early_accesses(session& state, const driver_api& driver, loaded_code& code, footprint_reader& reader)
      : session_(state)
      , driver_(driver)
      , code_(code)
      , reader_(reader)
  {}

  // Before a launch with those slots, of the kernel or of a graph that has it. It calls the driver.
  void prepare(const stream_info& stream, const loaded_kernel& kernel, launch_slots& slots);

  // After that, for a launch in a stream. Returns whether a kernel lingers, which `end_lingering` must then end.
  bool linger(const stream_info& stream, const loaded_kernel& kernel, std::uint64_t arguments, launch_slots& slots);
  void end_lingering(const launch_slots& slots);

  // Tells the model of the early part. `rest` is the kernel's other accesses.
  void add_footprint(const pending_kernel& kernel,
                     footprint early,
                     footprint& rest,
                     const std::vector<device::instruction_bounds>& bounds);

private:
  struct uploaded_code
  {
    std::weak_ptr<loaded_module> module;
    const kernel_code* code;
    id stream; // Other streams may come before the upload.
  };

  session& session_;
  const driver_api& driver_;
  loaded_code& code_;
  footprint_reader& reader_;
  std::map<CUcontext, range_map<uploaded_code>> uploaded_; // By the bits of the table.
  std::set<std::pair<std::uint64_t, std::uint64_t>> waiting_; // A kernel's address, and arguments with which it waited.
};

} // namespace races
