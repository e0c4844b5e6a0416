// The JSON lines in which a collector tells the cuda-events command what it has seen.

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace common
{

// Keys, each with a value that is JSON already.
using record_fields = std::vector<std::pair<std::string, std::string>>;

std::string json_text(std::string_view text);
std::string json_object(const record_fields& fields);
std::string json_array(const std::vector<std::string>& values);
std::string record_line(std::string_view type, record_fields fields);

// The first line of a process, which says who it is.
std::string process_record(const record_fields& more = {});

} // namespace common
