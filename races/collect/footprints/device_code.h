// The compiled files of device/, for every architecture.

#pragma once

extern "C" const unsigned char races_patches_code[];
extern "C" const unsigned char races_read_back_code[];
