#include "json_records.h"

#include <cuda_events/detail/text/json.h>

#include <cerrno>
#include <cstdlib>
#include <unistd.h>

namespace common
{
namespace
{

// As torchrun, Open MPI, MPICH or Slurm tells it.
std::string rank_in_job()
{
  for (const char* const name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"})
  {
    const char* const text = std::getenv(name);
    char* end              = nullptr;
    if (const long rank = text != nullptr ? std::strtol(text, &end, 10) : -1; rank >= 0 && end != text && *end == '\0')
    {
      return std::to_string(rank);
    }
  }
  return "null";
}

} // namespace

std::string json_text(std::string_view text)
{
  return cuda_events::detail::json_string(text);
}

std::string json_object(const record_fields& fields)
{
  return cuda_events::detail::json_object(fields);
}

std::string json_array(const std::vector<std::string>& values)
{
  std::string text;
  for (const std::string& value : values)
  {
    text += (text.empty() ? "" : ",") + value;
  }
  return '[' + text + ']';
}

std::string record_line(std::string_view type, record_fields fields)
{
  fields.emplace(fields.begin(), "type", json_text(type));
  return json_object(fields) + '\n';
}

std::string process_record(const record_fields& more)
{
  record_fields fields{
    {"pid", std::to_string(getpid())}, {"command", json_text(program_invocation_short_name)}, {"rank", rank_in_job()}};
  fields.insert(fields.end(), more.begin(), more.end());
  return record_line("process", fields);
}

} // namespace common
