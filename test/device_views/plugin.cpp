// A plugin with a copy of the library of its own, which hands out a view of its cache.
#include <cuda/devices>

extern "C" [[gnu::visibility("default")]] const char* first_device_name()
{
  return cuda::devices[0].name().data();
}
