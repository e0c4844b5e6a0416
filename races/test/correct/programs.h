// Correct programs, which must behave under the checker as they do without it, and in which it must find nothing.

#pragma once

#include <vector>

namespace corpus
{
struct program
{
  const char* name;
  //! Returns whether the results are right.
  bool (*run)();
};

std::vector<program> constant_buffer_programs();
std::vector<program> dependent_chain_programs();
std::vector<program> flag_programs();
std::vector<program> graph_programs();
std::vector<program> kernel_programs();
std::vector<program> library_programs();
std::vector<program> managed_sharing_programs();
std::vector<program> managed_thrust_programs();
std::vector<program> neighbour_programs();
std::vector<program> pinned_memory_programs();
std::vector<program> polling_programs();
std::vector<program> process_programs();
std::vector<program> system_call_programs();
std::vector<program> unmarked_programs();
} // namespace corpus
