// Checks of the library's errors.
#pragma once

#include <cuda_events/event_error.h>

#include <catch2/matchers/catch_matchers.hpp>

#include <string>
#include <utility>

//! Checks that the expression throws event_error with that status, and a text that contains `cause`. The status may be
//! the runtime's, the driver's or test::any_status.
#define CHECK_FAILS(expression, status, cause) \
  CHECK_THROWS_MATCHES(expression, ::cuda_events::event_error, (::test::error{status, cause}))

namespace test
{
inline constexpr int any_status = -1;

class error : public Catch::Matchers::MatcherBase<cuda_events::event_error>
{
public:
  error(int status, std::string cause)
      : status_(status)
      , cause_(std::move(cause))
  {}

  bool match(const cuda_events::event_error& thrown) const override
  {
    return (status_ == any_status || thrown.status() == status_)
        && std::string{thrown.what()}.find(cause_) != std::string::npos;
  }

  std::string describe() const override
  {
    return "says \"" + cause_ + '"' + (status_ == any_status ? "" : " with status " + std::to_string(status_));
  }

private:
  int status_;
  std::string cause_;
};
} // namespace test
