// The short report that a process prints itself when it cannot reach the command.

#pragma once

#include "../../model/checker.h"

namespace races
{

class own_report
{
public:
  // Sites are numbered from 1, in this order.
  void add_site(std::string place)
  {
    places_.push_back(std::move(place));
  }

  // The command has all findings so far.
  void skip(const checker& model)
  {
    printed_ = model.findings().size();
  }

  // Prints the findings that are new, and at the end what was not checked, after the cause.
  void print(const checker& model, const std::string& cause, bool at_end);

  // Whether a run with that report would not pass.
  [[nodiscard]] bool has_race() const
  {
    return has_race_;
  }

  [[nodiscard]] bool is_incomplete() const
  {
    return is_incomplete_;
  }

  [[nodiscard]] std::string place_of(id site) const;

private:
  [[nodiscard]] std::string describe(const checker& model, const work& task) const;

  std::vector<std::string> places_;
  std::size_t printed_ = 0;
  bool has_race_       = false;
  bool is_incomplete_  = false;
};

} // namespace races
