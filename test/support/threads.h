// Running parts of a test on other threads, which start with no context.
#pragma once

#include <functional>

namespace test
{
//! Calls `work(index)` on that many new threads at once, waits for them, and rethrows what one of them threw.
void on_threads(int count, const std::function<void(int)>& work);

//! The same for one thread.
void on_new_thread(const std::function<void()>& work);
} // namespace test
