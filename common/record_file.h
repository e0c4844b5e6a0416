// The file to which a process appends its records for the command.

#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace common
{

class record_file
{
public:
  explicit record_file(const std::string& folder);

  // Throws std::runtime_error if too much has piled up that cannot be written.
  void append(const std::string& lines);

  // Returns whether everything is written. What is not stays for the next try.
  bool flush();

  // The command can read this at any time, also after the process was killed or the disk has filled.
  void set_in_flight(std::uint64_t operations);

  // Whether the command knows of this process at all. On another node, it does not.
  [[nodiscard]] bool exists() const
  {
    return exists_;
  }

  // Why the latest flush failed.
  [[nodiscard]] std::string failure() const;

private:
  struct shared_state
  {
    std::atomic<std::uint64_t> in_flight;
    std::atomic<std::uint64_t> unwritten_bytes;
  };

  void map_state();

  std::string stem_;
  std::string buffer_;
  shared_state* state_ = nullptr;
  bool exists_         = false;
  int error_           = 0;
};

} // namespace common
