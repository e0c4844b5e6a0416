// The library beside the CUDA runtime and kernels that nvcc compiled.
#include <support/library.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

namespace
{
// Slow, so that a missing wait shows.
__global__ void slowly_add(const unsigned* from, unsigned amount, unsigned* to)
{
  const unsigned input = *from;
  for (const long long begin = clock64(); clock64() - begin < 4'000'000;)
  {
  }
  *to = input + amount;
}

unsigned* pointer(const test::pinned_words& words, std::size_t index)
{
  return reinterpret_cast<unsigned*>(words.address(index));
}
} // namespace

TEST_CASE_METHOD(test::gpu_fixture, "Two timed events give the time of a kernel that is still running", "[kernels]")
{
  test::needs_our_core();
  const cuda::stream stream{test::device};
  const test::pinned_words words;
  const cuda::timed_event start{stream};
  slowly_add<<<1, 1, 0, stream.get()>>>(pointer(words, 0), 1, pointer(words, 0));
  const cuda::timed_event end{stream};
  CHECK((end - start).count() > 1'000'000);
  CHECK(words[0] == 1);
}

TEST_CASE_METHOD(test::gpu_fixture, "Events, a pool and a polled_event order kernels across streams", "[kernels]")
{
  const cuda::stream first{test::device};
  const cuda::stream second{test::device};
  const test::pinned_words words{4};
  events::event_pool pool;
  slowly_add<<<1, 1, 0, first.get()>>>(pointer(words, 0), 1, pointer(words, 1));
  second.wait(cuda::event{first});
  slowly_add<<<1, 1, 0, second.get()>>>(pointer(words, 1), 10, pointer(words, 2));
  pool.join(first, second);
  slowly_add<<<1, 1, 0, first.get()>>>(pointer(words, 2), 100, pointer(words, 3));
  const events::polled_event done{first};
  REQUIRE(test::eventually([&] { return done.is_done(); }));
  CHECK(words[3] == 111);
}

TEST_CASE_METHOD(test::gpu_fixture, "The runtime's last error is neither set nor cleared", "[kernels]")
{
  const cuda::stream stream{test::device};
  const auto use = [&] {
    const events::basic_event<events::flags::timing> unrecorded{test::device};
    CHECK_THROWS_AS(events::elapsed(unrecorded, unrecorded), cuda::cuda_error);
    const test::gate gate{stream.get()};
    CHECK_FALSE(cuda::event{stream}.is_done());
  };
  static_cast<void>(cudaGetLastError());
  use();
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  REQUIRE(cudaSetDevice(99) == cudaErrorInvalidDevice);
  use();
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
}

TEST_CASE("Events and pools work after cudaDeviceReset, and so does the runtime", "[kernels]")
{
  test::needs_gpu();
  if (test::ran_in_child())
  {
    return;
  }
  events::event_pool pool;
  for (int life = 0; life < 2; ++life)
  {
    REQUIRE(cudaSetDevice(0) == cudaSuccess);
    REQUIRE(cudaDeviceReset() == cudaSuccess);
    pool.record(cudaStream_t{}).sync();
#if CUDA_EVENTS_OWN_CORE
    cuda::timed_event{cuda::stream{test::device}}.sync();
#endif
    const test::pinned_words words;
    slowly_add<<<1, 1>>>(pointer(words, 0), 5, pointer(words, 0));
    pool.record(cudaStream_t{}).sync();
    CHECK(words[0] == 5);
  }
}
