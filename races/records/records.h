// The JSON lines that the cuda-events command reads: a log's operations, and the model's results.

#pragma once

#include "../model/checker.h"

#include <string_view>

namespace races
{

// Keys, each with a value that is JSON already.
using record_fields = std::vector<std::pair<std::string, std::string>>;

std::string json_text(std::string_view text);
std::string json_object(const record_fields& fields);
std::string json_array(const std::vector<std::string>& values);
std::string record_line(std::string_view type, record_fields fields);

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
