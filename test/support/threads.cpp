#include <support/threads.h>

#include <future>
#include <vector>

namespace test
{
void on_threads(int count, const std::function<void(int)>& work)
{
  std::vector<std::future<void>> threads(count);
  for (int index = 0; index < count; ++index)
  {
    threads[index] = std::async(std::launch::async, [&work, index] { work(index); });
  }
  for (auto& thread : threads)
  {
    thread.get();
  }
}

void on_new_thread(const std::function<void()>& work)
{
  on_threads(1, [&](int) { work(); });
}
} // namespace test
