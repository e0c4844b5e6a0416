// Child processes.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace test
{
//! Entries "NAME=value" that override this process's environment.
using environment = std::vector<std::string>;

//! The path of a file in the folder of this program.
std::string beside_this_program(const std::string& name);

//! The entry that makes a child look for libcuda.so.1 in that folder first; by default, the simulated driver's.
std::string driver_folder(const std::string& folder = beside_this_program("../sim"));

struct outcome
{
  int status = 0; //!< The exit status, or 128 plus the signal.
  std::string output; //!< Standard output and error.
};

//! A running program, found on PATH unless it has a slash. It is killed if it is left running, or takes a minute.
class process
{
public:
  explicit process(const std::vector<std::string>& command, const environment& changes = {});
  process(const process&)            = delete;
  process& operator=(const process&) = delete;
  ~process();

  //! These talk to its standard input, which is a socket that it may also write to. False if it has ended, or is silent
  //! for too long.
  [[nodiscard]] bool send(const void* bytes, std::size_t size) const;
  [[nodiscard]] bool receive(void* bytes, std::size_t size) const;

  outcome wait();

private:
  pid_t id_   = 0;
  int socket_ = -1;
  int output_ = -1;
};

inline outcome run(const std::vector<std::string>& command, const environment& changes = {})
{
  return process{command, changes}.wait();
}

//! Moves a test into a process of its own. The parent runs the test again in a child, takes over its verdict and gets
//! true; the child gets false. Put it first: `if (test::ran_in_child()) { return; }`.
[[nodiscard]] bool ran_in_child(const environment& changes = {});

//! The same with several children in turn, for variants that each need a process. A child gets its number from 0, the
//! parent a negative one.
[[nodiscard]] int child_number(int children, const environment& changes = {});
} // namespace test
