// Threads that use the rest of a page while a word of it is being downloaded.

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <future>
#include <mutex>
#include <new>
#include <thread>

#include <unistd.h>

#include "../corpus/kernels.h"
#include "programs.h"

namespace corpus
{
namespace
{
//! A download of a one into the first word of a pinned page.
class word_download
{
public:
  void start() const
  {
    check(cudaMemcpyAsync(page_, one_, sizeof(int), cudaMemcpyDeviceToHost, stream_));
  }

  //! Waits for it, and tells whether the word has arrived.
  [[nodiscard]] bool finish() const
  {
    check(cudaStreamSynchronize(stream_));
    return *page_ == 1;
  }

  [[nodiscard]] int* neighbour() const
  {
    return page_ + 16;
  }

private:
  cudaStream_t stream_ = new_stream();
  const int* one_      = device_ints(1, 1);
  int* page_           = pinned_ints(0);
};

void block_all_signals()
{
  sigset_t all;
  sigfillset(&all);
  check(pthread_sigmask(SIG_BLOCK, &all, nullptr));
}

void add_one(volatile int* word)
{
  *word = *word + 1;
}

//! Nothing tells when another thread has entered a blocking system call.
void let_other_thread_block()
{
  std::this_thread::sleep_for(std::chrono::milliseconds{200});
}

//! The worker blocks the signals before CUDA starts, and never calls CUDA.
bool worker_blocks_signals()
{
  std::promise<void> blocked;
  std::promise<int*> neighbour;
  std::thread worker{[&, awaited = neighbour.get_future()]() mutable {
    block_all_signals();
    blocked.set_value();
    add_one(awaited.get());
  }};
  blocked.get_future().wait();
  const word_download download;
  download.start();
  neighbour.set_value(download.neighbour());
  worker.join();
  return download.finish() && *download.neighbour() == 1;
}

//! Every thread inherits the mask, as in a server that takes its signals with sigwait.
bool process_blocks_signals()
{
  block_all_signals();
  const word_download download;
  download.start();
  add_one(download.neighbour());
  std::thread{add_one, download.neighbour()}.join();
  return download.finish() && *download.neighbour() == 2;
}

//! The system call begins before the download, and stores its bytes during it.
bool blocked_read_beside_download()
{
  const word_download download;
  int ends[2] = {};
  check(pipe(ends));
  auto received = std::async(std::launch::async, [&] { return read(ends[0], download.neighbour(), sizeof(int)); });
  let_other_thread_block();
  download.start();
  const int sent = 7;
  check(write(ends[1], &sent, sizeof sent) != sizeof sent);
  return received.get() == sizeof sent && download.finish() && *download.neighbour() == sent;
}

//! A contended mutex and a condition variable pass their addresses to the futex system call.
bool mutex_beside_download()
{
  struct shared_state
  {
    std::mutex mutex;
    std::condition_variable changed;
    int turn = 0;
  };
  constexpr int turns = 20;
  const word_download download;
  auto& shared          = *new (download.neighbour()) shared_state;
  const auto take_turns = [&](int first) {
    for (int turn = first; turn < turns; turn += 2)
    {
      std::unique_lock lock{shared.mutex};
      shared.changed.wait(lock, [&] { return shared.turn == turn; });
      ++shared.turn;
      shared.changed.notify_one();
    }
  };
  std::thread worker{take_turns, 1};
  let_other_thread_block();
  download.start();
  take_turns(0);
  worker.join();
  return download.finish() && shared.turn == turns;
}
} // namespace

std::vector<program> neighbour_programs()
{
  return {
    {"worker_blocks_signals", worker_blocks_signals},
    {"process_blocks_signals", process_blocks_signals},
    {"blocked_read_beside_download", blocked_read_beside_download},
    {"mutex_beside_download", mutex_beside_download},
  };
}
} // namespace corpus
