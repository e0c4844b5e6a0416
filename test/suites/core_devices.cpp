// A device's name and peers, and cuda::get_stream.
#include <support/library.h>

#include <cuda/devices>

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace
{
std::string drivers_name_of(int device)
{
  std::array<char, 256> name{};
  CU_CALL(cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
  return name.data();
}

bool driver_allows_access(int device, int peer)
{
  int possible = 0;
  CU_CALL(cuDeviceCanAccessPeer, &possible, device, peer);
  return possible != 0;
}

struct peer_list
{
  const void* address = nullptr;
  std::vector<int> ordinals;
};

void needs_peers()
{
#if !__has_include(<cuda/std/span>)
  SKIP("device_ref::peers() needs <cuda/std/span>, which this toolkit lacks");
#endif
}

peer_list peers_of([[maybe_unused]] cuda::device_ref device)
{
  needs_peers();
  peer_list list;
#if __has_include(<cuda/std/span>)
  list.address = device.peers().data();
  for (const cuda::device_ref peer : device.peers())
  {
    list.ordinals.push_back(peer.get());
  }
#endif
  return list;
}

//! In the simulated driver, no device can access device 2.
test::environment four_simulated_devices()
{
  return {test::driver_folder(), "SIMULATED_DRIVER_DEVICES=4"};
}
} // namespace

TEST_CASE_METHOD(test::fixture, "A device's name is the driver's, and each call views the same text", "[core]")
{
  for (const cuda::device_ref device : cuda::devices)
  {
    const std::string_view name = device.name();
    CHECK_FALSE(name.empty());
    CHECK(std::string{name} == drivers_name_of(device.get()));
    CHECK(static_cast<const void*>(device.name().data()) == name.data());
  }
}

TEST_CASE_METHOD(test::fixture, "Peer access is as the driver says, and no device is its own peer", "[core]")
{
  for (const cuda::device_ref device : cuda::devices)
  {
    CHECK_FALSE(device.has_peer_access_to(device));
    std::vector<int> mutual;
    for (const cuda::device_ref other : cuda::devices)
    {
      CHECK(device.has_peer_access_to(other) == driver_allows_access(device.get(), other.get()));
      if (driver_allows_access(device.get(), other.get()) && driver_allows_access(other.get(), device.get()))
      {
        mutual.push_back(other.get());
      }
    }
    CHECK(peers_of(device).ordinals == mutual);
  }
}

TEST_CASE("Access in one direction makes no peer", "[core][process][no-sanitizer-driver]")
{
  if (test::ran_in_child(four_simulated_devices()))
  {
    return;
  }
  CHECK(cuda::devices[2].has_peer_access_to(0));
  CHECK_FALSE(cuda::devices[0].has_peer_access_to(2));
  CHECK(peers_of(0).ordinals == std::vector{1, 3});
  CHECK(peers_of(2).ordinals.empty());
  CHECK(peers_of(3).ordinals == std::vector{0, 1});
}

TEST_CASE_METHOD(test::fixture, "Asking for a device's name or peers starts no context", "[core][process]")
{
  if (test::ran_in_child())
  {
    return;
  }
  CHECK_FALSE(test::device.name().empty());
  CHECK_FALSE(test::device.has_peer_access_to(test::device));
  CHECK(peers_of(test::device).ordinals.size() < cuda::devices.size());
  for (const cuda::device_ref device : cuda::devices)
  {
    CHECK_FALSE(test::primary_context_is_active(device.get()));
  }
}

TEST_CASE_METHOD(test::fixture, "Asking for a device's name or peers leaves a capture valid", "[core][process]")
{
  if (test::ran_in_child()) // Only the first call reaches the driver.
  {
    return;
  }
  const cuda::stream stream{test::device};
  test::capture capture{stream.get()};
  CHECK_FALSE(test::device.name().empty());
  CHECK_FALSE(test::device.has_peer_access_to(test::device));
  CHECK(peers_of(test::device).ordinals.size() < cuda::devices.size());
  CHECK(capture.end());
}

TEST_CASE_METHOD(test::fixture, "The name and peers of a device that does not exist are errors that name it", "[core]")
{
  test::needs_our_core();
  const cuda::device_ref missing = GENERATE(99, -1, 1 << 20);
  const std::string name         = "device " + std::to_string(missing.get());
  CHECK_FAILS(missing.name(), cudaErrorInvalidDevice, name);
  CHECK_FAILS(missing.has_peer_access_to(test::device), cudaErrorInvalidDevice, name);
  CHECK_FAILS(test::device.has_peer_access_to(missing), cudaErrorInvalidDevice, name);
  needs_peers();
  CHECK_FAILS(peers_of(missing), cudaErrorInvalidDevice, name);
}

TEST_CASE("A name or peer list that failed is asked for again, and then never", "[core][process][no-sanitizer-driver]")
{
  test::needs_our_core();
  needs_peers();
  if (test::ran_in_child(four_simulated_devices()))
  {
    return;
  }
  {
    const test::injected_failure failure{"cuDeviceGetName", CUDA_ERROR_UNKNOWN};
    CHECK_FAILS(test::device.name(), cudaErrorUnknown, "get a device's name");
  }
  {
    const test::injected_failure failure{"cuDeviceCanAccessPeer", CUDA_ERROR_UNKNOWN, 2}; // After the first peer.
    CHECK_FAILS(peers_of(0), cudaErrorUnknown, "list a device's peers");
  }
  const auto ask = [] {
    CHECK(std::string{test::device.name()} == "Simulated device 0");
    CHECK(peers_of(0).ordinals == std::vector{1, 3});
  };
  ask();
  const test::call_log log;
  ask();
  CHECK(log.names().empty());
}

TEST_CASE_METHOD(test::fixture, "Threads that race for a name and peers all get the same views", "[core][process]")
{
  needs_peers(); // Not on those threads.
  if (test::ran_in_child())
  {
    return;
  }
  constexpr int threads = 8;
  std::array<const void*, threads> names{};
  std::array<const void*, threads> peers{};
  test::on_threads(threads, [&](int index) {
    names.at(index) = test::device.name().data();
    peers.at(index) = peers_of(test::device).address;
  });
  for (int index = 0; index < threads; ++index)
  {
    CHECK(names.at(index) == test::device.name().data());
    CHECK(peers.at(index) == peers_of(test::device).address);
  }
}

TEST_CASE("A name that is known can be read at exit and after a fork", "[core][process][no-sanitizer-driver]")
{
  test::needs_our_core();
  if (test::ran_in_child(four_simulated_devices()))
  {
    return;
  }
  // Registered before the first call, so it runs after any static that the call could make is destroyed.
  REQUIRE(std::atexit([] {
            if (test::device.name() != "Simulated device 0")
            {
              std::abort();
            }
          })
          == 0);
  const std::string name{test::device.name()};
  const pid_t child = fork();
  if (child == 0)
  {
    try
    {
      static_cast<void>(cuda::device_ref{1}.name());
    }
    catch (const cuda::cuda_error&) // One that is not known needs the driver, which the child cannot use.
    {
      _exit(std::string{test::device.name()} == name ? 0 : 1);
    }
    _exit(2);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE_METHOD(test::streams_fixture, "get_stream finds the stream that an object is or holds", "[core]")
{
  struct buffer
  {
    cudaStream_t handle;
    [[nodiscard]] cudaStream_t stream() const
    {
      return handle;
    }
  };
  struct resource
  {
    const cuda::stream& owner;
    [[nodiscard]] const cuda::stream& get_stream() const
    {
      return owner;
    }
  };
  struct environment
  {
    cuda::stream_ref view;
    [[nodiscard]] cuda::stream_ref query(cuda::get_stream_t tag) const noexcept
    {
      return view.query(tag);
    }
  };
  CHECK(cuda::get_stream(producer).get() == producer.get());
  CHECK(cuda::get_stream(consumer.get()).get() == consumer.get());
  CHECK(cuda::get_stream(buffer{producer.get()}).get() == producer.get());
  CHECK(cuda::get_stream(resource{consumer}).get() == consumer.get());
  CHECK(cuda::get_stream(environment{producer}).get() == producer.get());
}
