// All that a suite needs. The same program runs on the simulated driver and on a GPU.
//
//   #include <support/library.h> // this file, with <cuda/stream> and a few short names
//
//   TEST_CASE_METHOD(test::fixture, "An event is pending until its stream reaches it", "[event]")
//   {
//     const cuda::stream stream{test::device};
//     test::gate gate{stream.get()};        // holds the stream; opens at the end of the scope at the latest
//     const cuda::event event{stream};
//     CHECK_FALSE(event.is_done());
//     gate.open();
//     event.sync();
//     CHECK_FAILS(cuda::event{test::missing_device}, cudaErrorInvalidDevice, "device 99");
//   }
//
// - Name the behaviour, and order things with gates, never with sleeps. Only one thread at a time may use Catch2's
//   assertions: they are fine in test::on_new_thread, but not in test::on_threads.
// - A GPU hangs if, behind a closed gate, you free or unregister memory, copy to pageable memory, synchronise, make a
//   context or load a kernel. Make such things before the gate, so that they are also destroyed after it has opened.
// - What harms the process (a reset, a kernel fault) or needs a fresh one goes in a child: see process.h.
// - Tag what cannot pass under compute-sanitizer with [no-sanitizer-REASON]. ci/run-pack.sh lists the reasons.
// - To build one file of test/suites: cmake -DCUDA_EVENTS_TEST_SUITES=name, and the target test_host. To run it on the
//   double: LD_LIBRARY_PATH=sim bin/test_host.
#pragma once

#include <support/capture.h>
#include <support/driver.h>
#include <support/errors.h>
#include <support/fixture.h>
#include <support/full_queue.h>
#include <support/gate.h>
#include <support/green_context.h>
#include <support/kernels.h>
#include <support/process.h>
#include <support/resources.h>
#include <support/simulated.h>
#include <support/threads.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
