// The other process of the IPC tests. It reads a handle from standard input, a socket, imports it on a new thread, and
// then obeys one-letter commands, answering each with 'y' or 'n'.
#include <cuda/stream>
#include <cuda_events/host_event.h>
#include <cuda_events/ipc.h>
#include <cuda_events/sync.h>

#include <sys/socket.h>
#include <unistd.h>

#include <future>

namespace events = cuda_events;
using namespace std::chrono_literals;

int main()
{
  constexpr cuda::device_ref device{0};
  events::ipc_handle handle{};
  if (recv(STDIN_FILENO, &handle, sizeof handle, MSG_WAITALL) != sizeof handle)
  {
    return 2;
  }
  const auto shared = std::async(std::launch::async, [&] { return events::import_handle(handle, device); }).get();
  const cuda::stream stream{device};
  const events::basic_event<> after_wait{device};
  events::host_event go;
  for (char command = 0; recv(STDIN_FILENO, &command, 1, 0) == 1;)
  {
    bool answer = true;
    switch (command)
    {
      case 'w': // Makes the stream wait. Has it passed at once?
        events::wait(stream, shared);
        after_wait.record(stream);
        answer = events::sync_for(after_wait, 5ms) || shared.is_done();
        break;
      case 's': // Does the stream pass now?
        answer = events::sync_for(after_wait, 5s) && shared.is_done();
        break;
      case 'r': // Records the event behind work that is held.
        go.reset();
        events::wait(stream, go);
        shared.record(stream);
        break;
      default: // Lets that work go.
        go.signal();
    }
    send(STDIN_FILENO, answer ? "y" : "n", 1, MSG_NOSIGNAL);
  }
  go.signal();
  stream.sync();
  return 0;
}
