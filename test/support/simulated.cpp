#include <support/fixture.h>
#include <support/simulated.h>

namespace test
{
sim::control& simulation()
{
  needs_simulated_driver();
  return *simulated_driver();
}

call_log::call_log()
    : driver_(&simulation())
{
  driver_->log_calls(true);
}

call_log::~call_log()
{
  driver_->log_calls(false);
}

std::vector<std::string> call_log::names() const
{
  std::vector<std::string> found;
  for (const sim::call& call : driver_->logged_calls())
  {
    found.push_back(call.name);
  }
  return found;
}

std::vector<sim::call> call_log::calls(const std::string& name) const
{
  std::vector<sim::call> found;
  for (const sim::call& call : driver_->logged_calls())
  {
    if (call.name == name)
    {
      found.push_back(call);
    }
  }
  return found;
}

std::size_t call_log::count(const std::string& name) const
{
  return calls(name).size();
}

injected_failure::injected_failure(const std::string& name, CUresult status, int skip)
    : driver_(&simulation())
{
  driver_->fail(name, status, skip);
}

injected_failure::~injected_failure()
{
  driver_->cancel_failure();
}

bool injected_failure::happened()
{
  return !driver_->cancel_failure();
}
} // namespace test
