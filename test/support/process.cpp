#include <support/process.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>

#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <thread>

namespace test
{
namespace
{
constexpr std::chrono::seconds process_time_limit{60};
constexpr const char* child_variable = "CUDA_EVENTS_TEST_CHILD";

std::string this_program()
{
  return std::filesystem::read_symlink("/proc/self/exe");
}

std::vector<char*> as_pointers(const std::vector<std::string>& strings)
{
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i)
  {
    pointers[i] = const_cast<char*>(strings[i].c_str());
  }
  return pointers;
}

environment with_inherited(const environment& changes)
{
  environment all = changes;
  for (char** entry = environ; *entry != nullptr; ++entry)
  {
    const std::string inherited = *entry;
    const std::string name      = inherited.substr(0, inherited.find('=') + 1);
    bool changed                = false;
    for (const std::string& change : changes)
    {
      changed = changed || change.compare(0, name.size(), name) == 0;
    }
    if (!changed)
    {
      all.push_back(inherited);
    }
  }
  return all;
}

//! The argument that makes Catch2 run just the current test.
std::string current_test_spec()
{
  std::string spec;
  for (const char c : Catch::getResultCapture().getCurrentTestName())
  {
    if (c != ' ' && std::isalnum(static_cast<unsigned char>(c)) == 0)
    {
      spec += '\\';
    }
    spec += c;
  }
  return spec;
}
} // namespace

std::string beside_this_program(const std::string& name)
{
  return std::filesystem::path{this_program()}.parent_path() / name;
}

std::string driver_folder(const std::string& folder)
{
  const char* const inherited = std::getenv("LD_LIBRARY_PATH");
  return "LD_LIBRARY_PATH=" + folder + (inherited == nullptr ? "" : std::string{":"} + inherited);
}

process::process(const std::vector<std::string>& command, const environment& changes)
    : output_(memfd_create("output", MFD_CLOEXEC))
{
  std::array<int, 2> sockets{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data());
  socket_ = sockets[0];
  const timeval patience{30, 0};
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, sockets[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_, STDERR_FILENO);
  const environment variables = with_inherited(changes);
  const int failure           = posix_spawnp(
    &id_, command.at(0).c_str(), &actions, nullptr, as_pointers(command).data(), as_pointers(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  close(sockets[1]);
  if (failure != 0)
  {
    close(socket_);
    close(output_);
    throw std::system_error{failure, std::generic_category(), "cannot start " + command[0]};
  }
}

process::~process()
{
  if (id_ != 0)
  {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  close(socket_);
  close(output_);
}

bool process::send(const void* bytes, std::size_t size) const
{
  return ::send(socket_, bytes, size, MSG_NOSIGNAL) == static_cast<ssize_t>(size);
}

bool process::receive(void* bytes, std::size_t size) const
{
  return recv(socket_, bytes, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

outcome process::wait()
{
  shutdown(socket_, SHUT_WR);
  const auto deadline = std::chrono::steady_clock::now() + process_time_limit;
  int status          = 0;
  while (waitpid(id_, &status, WNOHANG) == 0)
  {
    if (std::chrono::steady_clock::now() > deadline)
    {
      kill(id_, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  id_ = 0;
  outcome ended{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), {}};
  ended.output.resize(lseek(output_, 0, SEEK_END));
  if (pread(output_, ended.output.data(), ended.output.size(), 0) < 0)
  {
    ended.output = "the output could not be read";
  }
  return ended;
}

int child_number(int children, const environment& changes)
{
  if (const char* const number = std::getenv(child_variable))
  {
    return std::stoi(number);
  }
  // One at a time: on a GPU, processes that start or fault together take longer than they do in turn.
  for (int number = 0; number < children; ++number)
  {
    environment variables = changes;
    variables.push_back(std::string{child_variable} + '=' + std::to_string(number));
    const outcome child       = run({this_program(), current_test_spec()}, variables);
    constexpr int all_skipped = 4;
    if (child.status == all_skipped)
    {
      SKIP("child " << number << " skipped:\n" << child.output);
    }
    INFO("child " << number << " printed:\n" << child.output);
    CHECK(child.status == 0);
  }
  return -1;
}

bool ran_in_child(const environment& changes)
{
  return child_number(1, changes) < 0;
}
} // namespace test
