//! @file
//! The version of cuda-events.

#pragma once

//! The major version.
#define CUDA_EVENTS_VERSION_MAJOR 1
//! The minor version.
#define CUDA_EVENTS_VERSION_MINOR 1
//! The patch version.
#define CUDA_EVENTS_VERSION_PATCH 0

//! The whole version as one number that grows: 1.2.3 is 1002003.
#define CUDA_EVENTS_VERSION \
  ((CUDA_EVENTS_VERSION_MAJOR * 1000000) + (CUDA_EVENTS_VERSION_MINOR * 1000) + CUDA_EVENTS_VERSION_PATCH)
