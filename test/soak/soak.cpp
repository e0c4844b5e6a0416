// Eighteen threads mix every feature while one more captures graphs in global mode.
//
//   CUDA_EVENTS_SOAK_SECONDS=120 CUDA_EVENTS_SOAK_ROUNDS=100 CUDA_EVENTS_SOAK_SEED=7 test_soak
//
// Each round has new threads. The seed fixes each thread's choices, not how the threads interleave.
#include "census.h"
#include "crash_report.h"
#include "steps.h"
#include "watchdog.h"

#include <unistd.h>

#include <iostream>

namespace
{
constexpr int mixers      = soak::steps.size();
constexpr int capturer    = mixers;
constexpr int main_thread = mixers + 1;

unsigned setting(const char* name, unsigned otherwise)
{
  const char* const text = std::getenv(name);
  if (text == nullptr)
  {
    return otherwise;
  }
  const std::string digits = text;
  INFO(name << " must be a whole number of at most nine digits, not '" << digits << "'");
  REQUIRE((!digits.empty() && digits.size() < 10 && digits.find_first_not_of("0123456789") == std::string::npos));
  return std::stoul(digits);
}

class crew
{
public:
  crew(unsigned seed, soak::watchdog& watchdog)
      : watchdog_(watchdog)
  {
    for (unsigned index = 0; index <= capturer; ++index)
    {
      workers_.emplace_back(shared_, index, seed);
    }
  }

  //! Runs on new threads for that long, and lets all work finish. Gives the failures, one a line.
  std::string run_for(std::chrono::milliseconds time)
  {
    const auto deadline = std::chrono::steady_clock::now() + time;
    watchdog_.note(main_thread, nullptr);
    test::on_threads(capturer + 1, [&](int index) { work(index, deadline); });
    watchdog_.note(main_thread, "the end of a round");
    for (const soak::worker& each : workers_)
    {
      soak::worker::drain(each.producer);
      soak::worker::drain(each.consumer);
    }
    return failures_;
  }

  void check_the_stopwatch()
  {
    shared_.watch.sync();
    const events::stopwatch_report report = shared_.watch.report();
    std::size_t timed                     = 0;
    for (const auto& region : report.regions)
    {
      timed += region.count();
    }
    CHECK(timed == shared_.regions);
    CHECK(report.captured == captures_);
  }

  void print_counts() const
  {
    std::cout << steps_ << " steps beside " << captures_ << " captures";
  }

private:
  void work(int index, std::chrono::steady_clock::time_point deadline)
  {
    std::optional<test::context_scope> context; // Half of the threads have none.
    if (index % 2 == 0)
    {
      context.emplace();
    }
    auto* const current = test::current_context();
    soak::worker& self  = workers_[index];
    // However slow the machine, every step is taken.
    const soak::step* step = index == capturer ? &soak::capturing_step : &soak::steps.at(index);
    try
    {
      do
      {
        watchdog_.note(index, step->name);
        step->run(self);
        soak::require(test::current_context() == current, "the thread's context has changed");
        soak::require(test::capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL, "the thread's capture mode has changed");
        (index == capturer ? captures_ : steps_).fetch_add(1, std::memory_order_relaxed);
        step = index == capturer ? step : &soak::steps.at(self.pick(mixers));
      } while (std::chrono::steady_clock::now() < deadline && !failed_.load(std::memory_order_relaxed));
    }
    catch (const std::exception& error)
    {
      failed_ = true;
      const std::lock_guard<std::mutex> guard{failing_};
      failures_ += "thread " + std::to_string(index) + ", in " + step->name + ": " + error.what() + '\n';
    }
    watchdog_.note(index, nullptr);
  }

  soak::watchdog& watchdog_;
  soak::commons shared_;
  std::deque<soak::worker> workers_;
  std::atomic<std::size_t> steps_{0};
  std::atomic<std::size_t> captures_{0};
  std::atomic<bool> failed_{false};
  std::mutex failing_;
  std::string failures_;
};

//! Loads the kernels and calibrates, which both want a quiet GPU.
void prepare()
{
  const cuda::stream stream{test::device};
  events::measure_options options;
  options.max_samples = 1;
  static_cast<void>(events::measure(stream, [](cudaStream_t on) { test::spin(on, 1us); }, options));
}

//! Returns once the polling thread has let go of every event that it was given.
void await_the_poller()
{
  for (int pass = 0; pass < 2; ++pass)
  {
    events::host_event done;
    done.signal();
    const auto called = std::make_shared<events::host_event>();
    events::on_done(std::move(done), [called](const std::exception_ptr&) { called->signal(); });
    called->sync();
  }
}
} // namespace

TEST_CASE_METHOD(test::fixture, "Many threads mix every feature beside a capture", "[soak][no-sanitizer-pace]")
{
  const std::chrono::milliseconds time = std::chrono::seconds{setting("CUDA_EVENTS_SOAK_SECONDS", 3)};
  const unsigned seed                  = setting("CUDA_EVENTS_SOAK_SEED", 1);
  const unsigned rounds                = setting("CUDA_EVENTS_SOAK_ROUNDS", 4);
  CAPTURE(seed);
  REQUIRE(rounds >= 2); // Memory is compared between the first and the last.
  alarm(0); // The watchdog takes over from the suites' fixed limit.
  const soak::crash_report crash_report;
  soak::watchdog watchdog{main_thread + 1};
  watchdog.note(main_thread, "the preparation");
  prepare();
  // TSan sees neither the loader's lock nor its mappings, so it would report races with whatever had a plugin's address
  // before. Under it the plugins stay loaded.
  std::vector<soak::plugin> kept;
  if (dlsym(RTLD_DEFAULT, "__tsan_init") != nullptr)
  {
    kept.emplace_back("plugin_hidden_a.so");
    kept.emplace_back("plugin_hidden_b.so");
  }

  const soak::census census;
  {
    crew all{seed, watchdog};
    std::vector<soak::memory_use> used(rounds);
    for (soak::memory_use& after : used)
    {
      if (const std::string failures = all.run_for(time / rounds); !failures.empty())
      {
        FAIL(failures);
      }
      await_the_poller();
      after = soak::memory_use::now();
      all.print_counts();
      std::cout << "; heap " << after.host / 1024 << " KiB, device " << after.device / 1024 << " KiB" << std::endl;
    }
    all.check_the_stopwatch();

    // Caches fill in the first round. A real driver's go on growing a little with each new peak of work in flight.
    const std::int64_t slack = test::on_simulated_driver() ? 256 << 10 : 32 << 20;
    CHECK(used.back().host - used.front().host <= slack);
    CHECK(used.back().device - used.front().device <= slack);
  }
  census.check_nothing_leaked();
}
