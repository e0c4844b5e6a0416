// The one kernel of the test programs. A GPU compiles its PTX, and the scripted driver interprets its arguments.

#pragma once

#include <cstdint>

namespace scripted
{

// The kernel waits for the word, reads one range of bytes, and then fills another.
struct touch_arguments
{
  std::uint64_t read;
  std::uint64_t write;
  std::uint64_t spin_on; // The address of a 32-bit word that must become nonzero, or 0.
  std::uint32_t read_bytes;
  std::uint32_t write_bytes;
  std::uint32_t fill; // Its low byte is written.
  std::uint32_t is_volatile;
};

// Launch it with one block. The sum can never trap; it only keeps the loads alive.
inline constexpr const char* touch_ptx = R"ptx(
.version 7.0
.target sm_75
.address_size 64

.visible .entry touch(.param .align 8 .b8 arguments[40])
{
  .reg .pred %p, %volatile;
  .reg .b32 %index, %step, %bytes, %value, %sum;
  .reg .b64 %base, %address;

  mov.u32 %step, %ntid.x;
  ld.param.u32 %value, [arguments+36];
  setp.ne.u32 %volatile, %value, 0;

  ld.param.u64 %address, [arguments+16];
  setp.eq.u64 %p, %address, 0;
  @%p bra READ;
SPIN:
  nanosleep.u32 1000;
  ld.volatile.global.u32 %value, [%address];
  setp.eq.u32 %p, %value, 0;
  @%p bra SPIN;

READ:
  ld.param.u64 %base, [arguments];
  ld.param.u32 %bytes, [arguments+24];
  mov.u32 %index, %tid.x;
  mov.u32 %sum, 0;
READ_NEXT:
  .pragma "nounroll";
  setp.ge.u32 %p, %index, %bytes;
  @%p bra WRITE;
  cvt.u64.u32 %address, %index;
  add.u64 %address, %address, %base;
  add.u32 %index, %index, %step;
  @%volatile bra READ_VOLATILE;
  ld.global.u8 %value, [%address];
  add.u32 %sum, %sum, %value;
  bra READ_NEXT;
READ_VOLATILE:
  ld.volatile.global.u8 %value, [%address];
  bra READ_NEXT;

WRITE:
  setp.eq.u32 %p, %sum, 0xFFFFFFFF;
  @%p trap;
  ld.param.u64 %base, [arguments+8];
  ld.param.u32 %bytes, [arguments+28];
  ld.param.u32 %value, [arguments+32];
  mov.u32 %index, %tid.x;
WRITE_NEXT:
  .pragma "nounroll";
  setp.ge.u32 %p, %index, %bytes;
  @%p ret;
  cvt.u64.u32 %address, %index;
  add.u64 %address, %address, %base;
  add.u32 %index, %index, %step;
  @%volatile bra WRITE_VOLATILE;
  st.global.u8 [%address], %value;
  bra WRITE_NEXT;
WRITE_VOLATILE:
  st.volatile.global.u8 [%address], %value;
  bra WRITE_NEXT;
}
)ptx";

} // namespace scripted
