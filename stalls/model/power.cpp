#include "power.h"

#include <algorithm>
#include <cmath>

namespace stalls
{

double load_within(const std::vector<power_reading>& readings,
                   const std::vector<std::pair<nanoseconds, nanoseconds>>& spans)
{
  constexpr nanoseconds lag = 150'000'000; // A reading is up to this old.
  std::vector<double> loads;
  for (const power_reading& reading : readings)
  {
    const auto holds = [&](const auto& span) { return span.first + lag < reading.time && reading.time < span.second; };
    if (std::any_of(spans.begin(), spans.end(), holds))
    {
      loads.push_back(reading.load);
    }
  }
  std::sort(loads.begin(), loads.end());
  return loads.size() < 2 ? 0 : loads[loads.size() / 2];
}

// Above the draw of a GPU at rest, the same energy is needed in less time. That part of the power falls with about the
// fourth power of the clock, since the voltage falls too.
double slowdown_at(double load, double speedup)
{
  constexpr double at_rest = 0.17;
  const double demand      = (std::min(load, 1.0) - at_rest) * speedup / (1 - at_rest);
  return demand > 1 ? std::pow(demand, 0.25) : 1;
}

} // namespace stalls
