// A driver from before CUDA 12: it loads and starts, but has no cuGetProcAddress_v2.

extern "C" int cuInit(unsigned /*flags*/)
{
  return 0;
}
