// How close measure comes to its references, how soon, and how steadily.
//
//   bench_accuracy [RESULTS.json]     runs every section, and writes the errors to that file for with_triton.py
//   bench_accuracy --only SECTION...  runs those sections

#include <cstdio>
#include <filesystem>
#include <memory>

#include "sections.h"

namespace accuracy
{
std::vector<std::string> lines_of_child(const std::string& launcher, const std::string& section)
{
  // Through the environment, so that the shell leaves the path alone.
  ::setenv("ACCURACY_PROGRAM", std::filesystem::read_symlink("/proc/self/exe").c_str(), 1);
  const std::string command = launcher + " \"$ACCURACY_PROGRAM\" --only " + section + " 2>&1";
  // NOLINTNEXTLINE(bugprone-command-processor,cert-env33-c)
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output{::popen(command.c_str(), "r"), ::pclose};
  std::vector<std::string> lines;
  for (char line[4096]; output && std::fgets(line, sizeof line, output.get()) != nullptr;)
  {
    lines.emplace_back(line);
  }
  return lines;
}
} // namespace accuracy

int main(int count, char** arguments)
{
  const std::vector<std::string> words{arguments + 1, arguments + count};
  const bool only       = !words.empty() && words.front() == "--only";
  const char* json_path = only || words.empty() ? nullptr : arguments[1];
  struct section
  {
    std::string name;
    std::function<void(cuda::stream_ref)> run;
    bool by_default = true;
  };
  const std::vector<section> sections{
    {"calibration", accuracy::report_calibration},
    {"steadiness", accuracy::report_steadiness},
    {"cold", accuracy::report_cold_reads},
    {"processes", accuracy::report_processes},
    {"compare", accuracy::report_comparisons},
    {"rank", accuracy::report_rankings},
    {"warnings", accuracy::report_warnings},
    {"loops", accuracy::report_loops},
    {"clocks", accuracy::report_clocks},
    {"errors", [&](cuda::stream_ref stream) { accuracy::report_errors(stream, json_path); }},
    {"one-process", accuracy::print_short_kernels, false},
    {"cold-launches", accuracy::launch_cold_reads, false},
  };
  return bench::run([&] {
    for (std::size_t index = 1; only && index < words.size(); ++index)
    {
      if (std::none_of(
            sections.begin(), sections.end(), [&](const section& each) { return each.name == words[index]; }))
      {
        throw std::invalid_argument{"there is no section named " + words[index]};
      }
    }
    const cuda::stream stream{cuda::device_ref{0}};
    for (const section& each : sections)
    {
      if (only ? std::count(words.begin(), words.end(), each.name) != 0 : each.by_default)
      {
        each.run(stream);
      }
    }
  });
}
