// The file that CUDA_EVENTS_RESULTS names.
#include <support/measuring.h>
#include <support/process.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include <sys/resource.h>

namespace
{
using Catch::Matchers::ContainsSubstring;
using test::spin_for;

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread reads the environment meanwhile.
struct scratch_result_file
{
  const std::string path = test::beside_this_program("results-" + std::to_string(::getpid()) + ".jsonl");

  scratch_result_file()
  {
    name(path);
  }

  scratch_result_file(const scratch_result_file&)            = delete;
  scratch_result_file& operator=(const scratch_result_file&) = delete;

  ~scratch_result_file()
  {
    ::unsetenv("CUDA_EVENTS_RESULTS");
    static_cast<void>(std::remove(path.c_str()));
  }

  static void name(const std::string& file)
  {
    ::setenv("CUDA_EVENTS_RESULTS", file.c_str(), 1);
  }

  [[nodiscard]] std::string contents() const
  {
    std::ostringstream text;
    text << std::ifstream{path}.rdbuf();
    return text.str();
  }
};
// NOLINTEND(concurrency-mt-unsafe)

struct result_file_fixture : test::measure_fixture
{
  const scratch_result_file file;
};
} // namespace

TEST_CASE_METHOD(result_file_fixture, "Each named result is appended as write_json writes it", "[measure]")
{
  static_cast<void>(events::measure(stream, spin_for(20us), options));
  CHECK(!std::filesystem::exists(file.path));

  std::ofstream{file.path} << "earlier\n";
  std::ostringstream expected;
  options.name = "spin";
  events::write_json(expected, events::measure(stream, spin_for(20us), options));
  events::write_json(expected, events::compare(stream, spin_for(20us), spin_for(40us), options));
  events::write_json(expected, events::rank(stream, std::map{std::pair{"only", spin_for(20us)}}, options));
  CHECK(file.contents() == "earlier\n" + expected.str());
}

TEST_CASE_METHOD(result_file_fixture, "A result file that cannot be written is an error", "[measure]")
{
  options.name       = "spin";
  const auto measure = [&] { return events::measure(stream, spin_for(20us), options); };
  scratch_result_file::name(file.path + "/absent");
  CHECK_THROWS_WITH(measure(), ContainsSubstring(file.path + "/absent") && ContainsSubstring("No such file"));
  scratch_result_file::name("/dev/full");
  CHECK_THROWS_WITH(measure(), ContainsSubstring("CUDA_EVENTS_RESULTS") && ContainsSubstring("No space left"));
  scratch_result_file::name("");
  CHECK(measure().name() == "spin");
}

TEST_CASE("A line that does not fit is taken out of the result file again", "[measure]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const scratch_result_file file;
  REQUIRE(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
  rlimit usual{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit tiny{10, usual.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &tiny) == 0);
  const int first  = events::detail::append_line(file.path.c_str(), "first\n");
  const int second = events::detail::append_line(file.path.c_str(), "second\n");
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &usual) == 0);
  CHECK(first == 0);
  CHECK(second == EFBIG);
  CHECK(file.contents() == "first\n");
}

TEST_CASE("Lines from several threads stay whole, even in a pipe", "[measure]")
{
  // A pipe splits long writes, so only the lock can keep them apart.
  int ends[2] = {};
  REQUIRE(::pipe(ends) == 0);
  const std::string path       = "/proc/self/fd/" + std::to_string(ends[1]);
  constexpr std::size_t length = 200'000;
  const std::string letters    = "abcdefgh";
  std::vector<std::thread> writers;
  for (const char letter : letters)
  {
    writers.emplace_back(
      [&, letter] { events::detail::append_line(path.c_str(), std::string(length, letter) + '\n'); });
  }
  std::ifstream reader{"/proc/self/fd/" + std::to_string(ends[0])};
  std::string whole;
  for (std::size_t count = 0; count < letters.size(); ++count)
  {
    std::string line;
    std::getline(reader, line);
    whole += line == std::string(length, line[0]) ? line[0] : '?';
  }
  for (std::thread& writer : writers)
  {
    writer.join();
  }
  ::close(ends[0]);
  ::close(ends[1]);
  std::sort(whole.begin(), whole.end());
  CHECK(whole == letters);
}
