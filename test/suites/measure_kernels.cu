// What measure says of real kernels, on a real cache, beside the real runtime. The bounds are loose: they tell a right
// answer from the wrong one that each case once gave.
#include <support/measuring.h>

#include <atomic>
#include <future>

namespace
{
using events::measure_warning;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

__global__ void read_all(const uint4* words, std::size_t count, unsigned* out)
{
  unsigned seen = 0;
#pragma unroll 4
  for (std::size_t index = (blockIdx.x * blockDim.x) + threadIdx.x; index < count;
       index += std::size_t{gridDim.x} * blockDim.x)
  {
    const uint4 word = words[index];
    seen |= word.x | word.y | word.z | word.w;
  }
  if (seen != 0)
  {
    *out = seen;
  }
}

class zeroed_buffer
{
public:
  explicit zeroed_buffer(std::size_t size)
      : size_(size)
  {
    void* memory = nullptr;
    REQUIRE(cudaMalloc(&memory, size) == cudaSuccess);
    memory_.reset(memory);
    REQUIRE(cudaMemset(memory, 0, size) == cudaSuccess);
    REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  }

  [[nodiscard]] void* get() const
  {
    return memory_.get();
  }

  //! A body that reads all of it.
  [[nodiscard]] auto reader(unsigned threads = 256) const
  {
    return [memory = get(), count = size_ / sizeof(uint4), threads](cudaStream_t on) {
      read_all<<<1024, threads, 0, on>>>(static_cast<const uint4*>(memory), count, static_cast<unsigned*>(memory));
    };
  }

private:
  std::size_t size_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

struct kernel_fixture : test::gpu_fixture
{
  const cuda::stream stream{test::device};

  template <class Body>
  double time_of(Body body, const events::measure_options& options = {}) const
  {
    return static_cast<double>(events::measure(stream, body, options).median().count());
  }

  static std::size_t attribute(cudaDeviceAttr which)
  {
    int value = 0;
    REQUIRE(cudaDeviceGetAttribute(&value, which, 0) == cudaSuccess);
    return static_cast<std::size_t>(value);
  }

  static events::measure_options cold()
  {
    events::measure_options options;
    options.cold_cache = true;
    return options;
  }
};

bool within(double value, double wanted, double fraction)
{
  UNSCOPED_INFO(value << " against " << wanted);
  return std::abs(value - wanted) <= fraction * wanted;
}
} // namespace

TEST_CASE_METHOD(kernel_fixture, "A cold read pays for no dirty lines", "[kernels][no-sanitizer-pace]")
{
  const zeroed_buffer data{attribute(cudaDevAttrL2CacheSize)};
  const zeroed_buffer other{5 * attribute(cudaDevAttrL2CacheSize)};
  events::measure_options evicted;
  evicted.setup = other.reader();
  CHECK(within(time_of(data.reader(), cold()), time_of(data.reader(), evicted), 0.08));
}

TEST_CASE_METHOD(kernel_fixture,
                 "A cold cache holds no persisting lines, and leaves none",
                 "[kernels][no-sanitizer-pace]")
{
  const std::size_t set_aside = attribute(cudaDevAttrMaxPersistingL2CacheSize);
  if (set_aside == 0)
  {
    SKIP("needs a GPU with persisting lines");
  }
  if (test::ran_in_child())
  {
    return;
  }
  const zeroed_buffer data{set_aside / 2};
  const zeroed_buffer large{attribute(cudaDevAttrL2CacheSize) * 2 / 5};
  REQUIRE(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, set_aside) == cudaSuccess);
  const double warm  = time_of(large.reader());
  const double plain = time_of(data.reader(), cold());
  for (const std::size_t size : {set_aside / 2, std::size_t{0}})
  {
    cudaStreamAttrValue value{};
    value.accessPolicyWindow = {data.get(), size, 1, cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
    REQUIRE(cudaStreamSetAttribute(stream.get(), cudaStreamAttributeAccessPolicyWindow, &value) == cudaSuccess);
    static_cast<void>(time_of(data.reader()));
    CHECK(within(time_of(data.reader(), cold()), plain, 0.08));
  }
  CHECK(within(time_of(large.reader()), warm, 0.08));
}

TEST_CASE_METHOD(kernel_fixture,
                 "A first call beside another thread's copies spoils no later one",
                 "[kernels][no-sanitizer-pace]")
{
  if (test::ran_in_child())
  {
    return;
  }
  const zeroed_buffer to{64 * mebibyte};
  void* from = nullptr;
  REQUIRE(cudaMallocHost(&from, 64 * mebibyte) == cudaSuccess);
  test::load_kernels(stream.get());
  std::atomic<bool> copying{true};
  std::promise<void> started;
  auto copier = std::async(std::launch::async, [&] {
    const cuda::stream own{test::device};
    for (started.set_value(); copying; own.sync())
    {
      cudaMemcpyAsync(to.get(), from, 64 * mebibyte, cudaMemcpyHostToDevice, own.get());
    }
  });
  started.get_future().wait();
  const events::measurement busy = events::measure(stream, test::spin_for(10us));
  copying                        = false;
  copier.get();
  CHECK((!busy.warnings().empty() || within(static_cast<double>(busy.median().count()), 11'000, 0.1)));
  CHECK(within(time_of(test::spin_for(10us)), 11'000, 0.1));
  CHECK(cudaFreeHost(from) == cudaSuccess);
}

TEST_CASE_METHOD(kernel_fixture,
                 "A launch that the runtime rejects wins nothing, and its error stays",
                 "[kernels][no-sanitizer-pace]")
{
  const zeroed_buffer data{mebibyte};
  const bool only_launch = GENERATE(false, true);
  const auto whole       = [&](cudaStream_t on) {
    data.reader()(on);
    data.reader()(on);
  };
  const auto broken = [&](cudaStream_t on) {
    data.reader(only_launch ? 2048 : 256)(on);
    data.reader(2048)(on);
  };
  static_cast<void>(cudaGetLastError());
  events::measure_options options;
  options.graph_runs = GENERATE(0, 10);
  const events::ranking result =
    events::rank(stream, {{"first", broken}, {"whole", whole}, {"second", broken}}, options);
  const cudaError_t left = cudaGetLastError();
  CHECK(left != cudaSuccess);
  CHECK(result.entries()[0].name == "whole");
  CHECK(result.entries()[0].result.launch_error() == cudaSuccess);
  for (const std::size_t place : {1U, 2U})
  {
    CHECK(result.entries()[place].result.has(measure_warning::failed_launch));
    CHECK(result.entries()[place].result.launch_error_name() == cudaGetErrorName(left));
  }
}

TEST_CASE_METHOD(kernel_fixture,
                 "Beside the runtime, measure gives a thread no context",
                 "[kernels][no-sanitizer-pace]")
{
  test::load_kernels(stream.get());
  test::on_new_thread([&] {
    CHECK(time_of(test::spin_for(1us)) > 0);
    CHECK(test::current_context() == nullptr);
  });
}

TEST_CASE_METHOD(kernel_fixture,
                 "Unjoined work is found when it fills the GPU, and a final copy is none",
                 "[kernels][no-sanitizer-pace]")
{
  const cuda::stream side{test::device};
  const zeroed_buffer data{256 * mebibyte};
  const test::pinned_words words;
  const auto fill  = [&](cudaStream_t on) { cudaMemsetAsync(data.get(), 0, 256 * mebibyte, on); };
  const auto leaky = [&](cuda::stream_ref on) {
    test::spin(on.get(), 5us);
    side.wait(on);
    fill(side.get());
  };
  const bool only_copies = GENERATE(false, true);
  const auto copying     = [&](cudaStream_t on) {
    if (!only_copies)
    {
      test::spin(on, 5us);
    }
    cudaMemcpyAsync(reinterpret_cast<void*>(words.address()), data.get(), sizeof(unsigned), cudaMemcpyDeviceToHost, on);
  };
  events::measure_options options;
  const events::comparison result = events::compare(stream, copying, leaky, options);
  if (result.baseline().unjoined_check_skipped())
  {
    SKIP("needs a CUDA 12.5 driver and an idle context");
  }
  CHECK_FALSE(result.baseline().disqualified());
  CHECK(result.candidate().has(measure_warning::unjoined_work));
  options.setup = [&](cudaStream_t) { fill(side.get()); };
  CHECK_FALSE(events::measure(stream, test::spin_for(5us), options).disqualified()); // The body waits for it.
}

TEST_CASE_METHOD(kernel_fixture,
                 "Beside a stream with work waiting, a time is right or has a warning",
                 "[kernels][no-sanitizer-pace]")
{
  const cuda::stream side{test::device};
  const double quiet = time_of(test::spin_for(10us));
  test::spin(side.get(), 500ms);
  test::spin(side.get(), 1us);
  const events::measurement beside = events::measure(stream, test::spin_for(10us));
  CHECK((!beside.warnings().empty() || within(static_cast<double>(beside.median().count()), quiet, 0.07)));
  side.sync();
}

TEST_CASE_METHOD(kernel_fixture, "A library call that forgets its stream disqualifies", "[kernels][no-sanitizer-pace]")
{
  const zeroed_buffer data{256 * mebibyte};
  const auto forgetful = [&](cudaStream_t on) {
    test::spin(on, 10us);
    data.reader()(cudaStreamLegacy);
  };
  const events::measurement result = events::measure(stream, forgetful);
  if (result.unjoined_check_skipped())
  {
    SKIP("needs a CUDA 12.5 driver and an idle context");
  }
  CHECK(result.has(measure_warning::unjoined_work));
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
}

TEST_CASE_METHOD(kernel_fixture, "A plain cudaMemset in the set-up adds no time", "[kernels][no-sanitizer-pace]")
{
  const zeroed_buffer cleared{256 * mebibyte};
  const zeroed_buffer data{128 * mebibyte};
  const auto time_after = [&](bool on_stream) {
    events::measure_options options;
    options.setup = [&](cudaStream_t on) {
      cudaMemsetAsync(cleared.get(), 0, 256 * mebibyte, on_stream ? on : nullptr);
    };
    const events::measurement result = events::measure(stream, data.reader(), options);
    CHECK_FALSE(result.disqualified());
    return static_cast<double>(result.median().count());
  };
  CHECK(within(time_after(false), time_after(true), 0.05));
}

TEST_CASE_METHOD(kernel_fixture, "A cold result says whether writes were left", "[kernels][no-sanitizer-pace]")
{
  const zeroed_buffer data{16 * mebibyte};
  events::measure_options options;
  options.cold_cache = true;
  options.bytes      = 16 * mebibyte;
  const auto writer  = [&](cudaStream_t on) { cudaMemsetAsync(data.get(), 0, 16 * mebibyte, on); };
  CHECK(events::measure(stream, writer, options).write_back_time().count() > 0);
  CHECK(events::measure(stream, data.reader(), options).write_back_time().count() == 0);
}
