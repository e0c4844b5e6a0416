#include "uses.h"

#include <support/support.h>

// A held blocking stream tells the two apart: the legacy stream waits for it, the per-thread stream does not.
TEST_CASE_METHOD(test::fixture, "Each of two linked files has its own meaning of the null stream", "[null_stream]")
{
  const auto blocking = test::make_stream(test::primary_context(), CU_STREAM_DEFAULT);
  const auto spare    = test::make_stream();
  CHECK(legacy::is_ordered_with(blocking.get()));
  CHECK_FALSE(per_thread::is_ordered_with(blocking.get()));
  const auto in_legacy     = legacy::uses();
  const auto in_per_thread = per_thread::uses();
  for (std::size_t index = 0; index < in_legacy.size(); ++index)
  {
    CAPTURE(in_legacy[index].name);
    test::gate gate{blocking.get()};
    CHECK(test::eventually(in_per_thread[index].start(spare.get())));
    const auto is_done = in_legacy[index].start(spare.get());
    CHECK(test::never(is_done));
    gate.open();
    CHECK(test::eventually(is_done));
  }
}
