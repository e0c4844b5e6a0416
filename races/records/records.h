// The JSON lines that the cuda-events command reads: a log's operations, and the model's results.

#pragma once

#include "../../common/json_records.h"
#include "../model/checker.h"

namespace races
{

using namespace common;
using common::record_line;

// An access is [kind, address, size], followed by its mask's 64 words if it has one. Fields that are 0 are left out.
std::string record_line(const operation& op);

// Reports each finding once, and then how often it has been seen.
class result_records
{
public:
  [[nodiscard]] bool has_new_findings(const checker& model) const
  {
    return reported_counts_.size() < model.findings().size();
  }

  // New findings and shared waits, and counts and totals where they have changed.
  std::string updates(const checker& model);

private:
  std::vector<std::uint64_t> reported_counts_;
  std::size_t reported_sites_ = 0;
  std::size_t reported_waits_ = 0;
  std::string reported_totals_;
};

} // namespace races
