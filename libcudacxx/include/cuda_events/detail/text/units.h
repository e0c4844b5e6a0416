// Numbers as text, the same in every locale.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <cmath>
#include <initializer_list>
#include <locale>
#include <sstream>
#include <string>

CUDA_EVENTS_BEGIN_DETAIL

// With a decimal point and no grouping. `value` is finite.
inline std::string fixed(double value, int decimals)
{
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text.precision(decimals);
  text << std::fixed << value;
  return text.str();
}

// Four significant digits, in the largest unit that keeps the number at 1 or more. Each unit is 1,000 of the one
// before.
inline std::string scaled(double value, std::initializer_list<const char*> units)
{
  const char* const* unit = units.begin();
  for (; std::fabs(value) >= 999.95 && unit + 1 != units.end(); ++unit)
  {
    value /= 1000;
  }
  const double size = std::fabs(value);
  return fixed(value, 1 + static_cast<int>(size < 99.995) + static_cast<int>(size < 9.9995)) + ' ' + *unit;
}

// Of a count of nanoseconds: "640 ns", "1.664 us", "12.50 ms", "3.000 s".
inline std::string format_duration(double count)
{
  return std::fabs(count) < 999.5 ? fixed(count, 0) + " ns" : scaled(count / 1000, {"us", "ms", "s"});
}

// The duration counts nanoseconds.
template <class Duration>
std::string duration_text(Duration time)
{
  return format_duration(static_cast<double>(time.count()));
}

inline std::string pad_left(const std::string& text, std::size_t width)
{
  return std::string(width > text.size() ? width - text.size() : 0, ' ') + text;
}

inline std::string pad_right(const std::string& text, std::size_t width)
{
  return text + std::string(width > text.size() ? width - text.size() : 0, ' ');
}

CUDA_EVENTS_END_DETAIL
