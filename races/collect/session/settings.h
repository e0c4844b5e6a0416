// What the command tells the collector, through the environment.

#pragma once

#include <cstdlib>
#include <string>

namespace races
{

inline std::string setting(const char* name, const char* otherwise = "")
{
  const char* const value = std::getenv((std::string{"CUDA_EVENTS_RACES_"} + name).c_str());
  return value != nullptr ? value : otherwise;
}

struct settings
{
  std::string folder         = setting("DIR");
  std::string owner          = setting("OWNER"); // The pytest process whose tests have started this one.
  std::string sanitizer      = setting("SANITIZER", "libsanitizer-public.so");
  std::string host_reads     = setting("HOST_READS", "all");
  std::size_t gpu_memory_mib = std::strtoull(setting("GPU_MEMORY").c_str(), nullptr, 10); // 0 for the default.
  bool mark_all              = !setting("MARK_ALL").empty();
  bool log                   = !setting("LOG").empty();
  bool keep_displaced        = !setting("KEEP_DISPLACED").empty();
  bool allow_unchecked       = !setting("ALLOW_UNCHECKED").empty();
};

} // namespace races
