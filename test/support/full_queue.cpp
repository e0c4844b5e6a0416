#include <support/full_queue.h>

namespace test
{
full_queue::full_queue(CUstream stream, std::function<void()> launch)
    : gate_(stream)
    , launcher_([this, launch = std::move(launch)] {
      while (!releasing_ && launched_ < most_launches)
      {
        launch();
        ++launched_;
      }
    })
{
  // No queue is as short as this, so a pause before then is only a slow machine.
  constexpr int fewest = 300;
  static_cast<void>(eventually([this] { return launched_ >= fewest; }));
  for (int seen = -1; seen != launched_;)
  {
    seen = launched_;
    std::this_thread::sleep_for(std::chrono::milliseconds{150});
  }
}

full_queue::~full_queue()
{
  release();
}

int full_queue::launched() const
{
  return launched_;
}

void full_queue::release()
{
  releasing_ = true;
  gate_.open();
  if (launcher_.joinable())
  {
    launcher_.join();
  }
}
} // namespace test
