//! @file
//! Traces: see, and test, what waits for what. This gathers entries, listeners, the recorder, pictures and `check`.
//!
//! Only calls in `cuda_events` are traced, never the members of `cuda::event` or `cuda::stream`.

#pragma once

#include <cuda_events/recorder.h>
#include <cuda_events/scoped_listener.h>
#include <cuda_events/trace_check.h>
#include <cuda_events/trace_entry.h>
#include <cuda_events/trace_pictures.h>
#include <cuda_events/trace_print.h>
