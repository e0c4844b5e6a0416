// Conflicts with the guessed footprints of unmarked launches.

#include "two_streams.h"

namespace races::test
{
namespace
{

constexpr byte_range lower_half{buffer.begin, buffer.begin + 0x80};
constexpr byte_range upper_half{lower_half.end, buffer.end};
constexpr id writer_site = 1000;
constexpr id reader_site = 2000;

void issue_from(two_streams& gpu, id site, id stream, footprint accesses, std::uint64_t traits = 0)
{
  operation op{operation_kind::work, stream, 0, site};
  op.traits   = traits;
  op.accesses = std::move(accesses);
  gpu.model.apply(op);
}

void guess_write(two_streams& gpu, footprint notes)
{
  notes.push_back({access_kind::guessed_write, buffer, nullptr});
  issue_from(gpu, writer_site, 1, std::move(notes), is_remembered);
}

void read_from_other_stream(two_streams& gpu, byte_range range)
{
  issue_from(gpu, reader_site, 2, {{access_kind::read, range, nullptr}});
}

} // namespace

TEST_CASE("a certain guess races for certain with an access to the whole buffer, whichever comes first")
{
  for (const bool guess_is_first : {true, false})
  {
    two_streams gpu;
    for (const bool is_guess : {guess_is_first, !guess_is_first})
    {
      is_guess ? guess_write(gpu, {{access_kind::certain_guess, buffer, nullptr}})
               : read_from_other_stream(gpu, buffer);
    }
    CHECK(gpu.only_finding().reservation == doubt::none);
    CHECK(gpu.model.counts().kernels == 2);
    CHECK(gpu.model.counts().marked_kernels == 1);
  }
}

TEST_CASE("any other conflict with a guess is held back, and is a possible race at the end")
{
  for (const bool is_certain : {true, false})
  {
    two_streams gpu;
    guess_write(gpu, is_certain ? footprint{{access_kind::certain_guess, buffer, nullptr}} : footprint{});
    read_from_other_stream(gpu, is_certain ? lower_half : buffer);
    CHECK(gpu.model.findings().empty());
    CHECK(gpu.model.is_suspect(writer_site, 0));
    CHECK(gpu.model.is_suspect(reader_site, 0));
    gpu.model.finish();
    CHECK(gpu.only_finding().reservation == doubt::guessed_footprint);
  }
}

TEST_CASE("a guess has no conflict beyond its likely parts")
{
  two_streams gpu;
  guess_write(gpu, {{access_kind::certain_guess, buffer, nullptr}, {access_kind::likely_part, lower_half, nullptr}});
  read_from_other_stream(gpu, upper_half);
  gpu.model.finish();
  CHECK(gpu.model.findings().empty());
}

TEST_CASE("real footprints settle a suspicion only if they meet in a buffer, unordered")
{
  for (const auto& [is_ordered, written] : {std::pair{true, upper_half}, {false, upper_half}, {false, other_buffer}})
  {
    two_streams gpu;
    gpu.on_memory(operation_kind::allocate, host_stream, memory_kind::device);
    guess_write(gpu, {});
    read_from_other_stream(gpu, lower_half);
    gpu.synchronize(1);
    gpu.synchronize(2);
    issue_from(gpu, writer_site, 1, {{access_kind::write, written, nullptr}});
    if (is_ordered)
    {
      gpu.synchronize(1);
    }
    read_from_other_stream(gpu, lower_half);
    gpu.model.finish();
    CHECK(gpu.model.findings().size() == (is_ordered || !buffer.contains(written) ? 1 : 0));
  }
}

TEST_CASE("a guess does not hide the real access before it")
{
  two_streams gpu;
  gpu.touch(1, access_kind::write);
  guess_write(gpu, {});
  read_from_other_stream(gpu, lower_half);
  CHECK(gpu.only_finding().reservation == doubt::none);
}

TEST_CASE("a suspicion is reported in a run that goes on")
{
  two_streams gpu;
  guess_write(gpu, {});
  read_from_other_stream(gpu, lower_half);
  for (int step = 0; step <= 100'000; ++step)
  {
    issue_from(gpu, 1, 1, {}, is_remembered);
  }
  CHECK(gpu.only_finding().reservation == doubt::guessed_footprint);
}

} // namespace races::test
