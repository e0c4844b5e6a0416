// Lists the correct programs, or runs one.

#include <cstdio>
#include <string_view>

#include "../corpus/support.h"
#include "programs.h"

namespace
{
//! The programs that must not have even a possible race.
std::vector<corpus::program> strict_programs()
{
  std::vector<corpus::program> programs;
  for (const auto& topic : {corpus::managed_thrust_programs(),
                            corpus::managed_sharing_programs(),
                            corpus::polling_programs(),
                            corpus::dependent_chain_programs(),
                            corpus::constant_buffer_programs()})
  {
    programs.insert(programs.end(), topic.begin(), topic.end());
  }
  return programs;
}

std::vector<corpus::program> other_programs()
{
  std::vector<corpus::program> programs;
  for (const auto& topic : {corpus::library_programs(),
                            corpus::process_programs(),
                            corpus::graph_programs(),
                            corpus::kernel_programs(),
                            corpus::flag_programs(),
                            corpus::neighbour_programs(),
                            corpus::pinned_memory_programs(),
                            corpus::system_call_programs()})
  {
    programs.insert(programs.end(), topic.begin(), topic.end());
  }
  return programs;
}
} // namespace

int main(int argc, char** argv)
{
  const std::string_view argument = argc == 2 ? argv[1] : "";
  if (argument == "--list")
  {
    for (const auto& program : strict_programs())
    {
      std::printf("%s\t\tstrict\n", program.name);
    }
    for (const auto& program : corpus::unmarked_programs())
    {
      std::printf("%s\t\tstrict unmarked\n", program.name);
    }
    for (const auto& program : other_programs())
    {
      std::puts(program.name);
    }
    return 0;
  }
  for (const auto& programs : {strict_programs(), corpus::unmarked_programs(), other_programs()})
  {
    for (const auto& program : programs)
    {
      if (argument == program.name)
      {
        return corpus::print_result(program.name, program.run());
      }
    }
  }
  std::fputs("usage: race_correct --list | NAME\n", stderr);
  return 2;
}
