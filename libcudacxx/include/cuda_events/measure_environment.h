//! @file
//! Where a measurement was taken.

#pragma once

#include <cuda_events/detail/driver/config.h>

#include <string>

CUDA_EVENTS_BEGIN_NAMESPACE

//! The GPU and the software behind a measurement.
struct measure_environment
{
  std::string gpu; //!< The GPU's model, such as "NVIDIA H100 80GB HBM3".
  std::string driver_version; //!< The CUDA version of the driver, such as "13.0".
  std::string library_version; //!< The version of cuda-events, such as "1.1.0".
  double peak_bytes_per_second = 0; //!< The theoretical bandwidth of the GPU's memory; 0 if the driver does not say.
  double cache_bytes           = 0; //!< The size of the GPU's L2 cache; 0 if the driver does not say.
};

CUDA_EVENTS_END_NAMESPACE
