// One process fills a buffer on the GPU, and another's stream waits for that through an
// interprocess event.

#include <cuda/stream>

#include <cuda_events/ipc.h>
#include <cuda_events/sync.h>

#include <algorithm>
#include <vector>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "example.h"

namespace
{
namespace events = cuda_events;
using example::check;
using example::require;

constexpr int count  = 1024;
constexpr int answer = 42;

__global__ void fill_slowly(int* values)
{
  for (int nap = 0; nap < 2000; ++nap)
  {
    __nanosleep(500'000); // Long enough for the other process to read too early, if it
                          // did not wait.
  }
  values[threadIdx.x] = answer;
}

struct offer
{
  events::ipc_handle filled;
  cudaIpcMemHandle_t memory;
};

void produce(int socket)
{
  const cuda::stream stream{cuda::devices[0]};
  const auto values = example::allocate<int>(count);
  check(cudaMemsetAsync(values.get(), 0, count * sizeof(int), stream.get()));
  offer message{};
  check(cudaIpcGetMemHandle(&message.memory, values.get()));

  // [export]
  fill_slowly<<<1, count, 0, stream.get()>>>(values.get());
  // 1. Record before you send.
  const events::basic_event<events::flags::interprocess> filled{stream};
  message.filled = events::export_handle(filled);
  require(send(socket, &message, sizeof message, MSG_NOSIGNAL) == sizeof message,
          "the consumer has gone");

  // 3. Keep `filled` until the consumer has closed its end, or died.
  char ignored = 0;
  recv(socket, &ignored, 1, 0);
  // [/export]
}

void consume(int socket)
{
  const cuda::stream stream{cuda::devices[0]};
  std::vector<int> copy(count);
  void* values = nullptr;

  // [import]
  offer message{};
  require(recv(socket, &message, sizeof message, MSG_WAITALL) == sizeof message,
          "the producer has gone");
  check(cudaIpcOpenMemHandle(&values, message.memory, cudaIpcMemLazyEnablePeerAccess));
  {
    const auto filled = events::import_handle(message.filled, cuda::devices[0]);
    events::wait(stream, filled);
    check(cudaMemcpyAsync(
      copy.data(), values, count * sizeof(int), cudaMemcpyDeviceToHost, stream.get()));
    stream.sync();
  }
  // 2. The waits are over and the imported event is gone. Only now let the producer go.
  check(cudaIpcCloseMemHandle(values));
  close(socket);
  // [/import]

  require(std::count(copy.begin(), copy.end(), answer) == count,
          "the consumer read too early");
  std::cout << "the consumer saw all " << count << " values of the producer\n";
}
} // namespace

int main()
{
  // Fork before the first CUDA call: a child cannot use CUDA once its parent has.
  int sockets[2]    = {};
  const pid_t child = socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 ? fork() : -1;
  if (child < 0)
  {
    std::cerr << "cannot start a second process\n";
    return 1;
  }
  const int mine = sockets[child == 0 ? 1 : 0];
  close(sockets[child == 0 ? 0 : 1]);
  const int status = example::run([&] {
    (child == 0 ? consume : produce)(mine);
  });
  if (child == 0)
  {
    return status;
  }
  close(mine);
  int ended = 0;
  waitpid(child, &ended, 0);
  return std::max(status, WIFEXITED(ended) ? WEXITSTATUS(ended) : 1);
}
