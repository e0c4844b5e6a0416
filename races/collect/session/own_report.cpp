#include "own_report.h"

#include <cstdio>
#include <unistd.h>

namespace races
{

std::string own_report::place_of(id site) const
{
  return site != 0 && site <= places_.size() ? places_[site - 1] : "an unknown place";
}

std::string own_report::describe(const checker& model, const work& task) const
{
  const std::string name = task.stream == host_stream ? "the host" : model.text_of(task.name);
  return name + " at " + place_of(task.site);
}

void own_report::print(const checker& model, const std::string& cause, bool at_end)
{
  std::vector<std::string> lines;
  for (; printed_ < model.findings().size(); ++printed_)
  {
    const conflict& pair = model.findings()[printed_].example;
    if (model.findings()[printed_].behind == 0)
    {
      has_race_ = has_race_ || pair.reservation == doubt::none;
      lines.push_back((pair.reservation == doubt::none ? "race: " : "possible race: ") + describe(model, *pair.first)
                      + ", then " + describe(model, *pair.second));
    }
  }
  for (const reason_row& row : reasons)
  {
    if (at_end && row.kind == coverage::lost && model.counts().unchecked.count(row.key) != 0)
    {
      is_incomplete_ = true;
      lines.push_back(std::string{"incomplete: "} + row.key);
    }
  }
  if (at_end && model.in_flight() != 0)
  {
    is_incomplete_ = true;
    lines.emplace_back("incomplete: work was still in flight");
  }
  if (lines.empty())
  {
    return;
  }
  std::string text = "cuda-events races: process " + std::to_string(getpid())
                   + " reports by itself, with no suppressions, because it " + cause + '\n';
  for (std::string& line : lines)
  {
    std::replace_if(line.begin(), line.end(), [](unsigned char each) { return each < ' ' || each == '\x7f'; }, '?');
    text += "  " + line + '\n';
  }
  dprintf(STDERR_FILENO, "%s", text.c_str());
}

} // namespace races
