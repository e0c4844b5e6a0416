// The C library's functions that hand a buffer to the kernel. On a protected page the kernel raises no signal, but
// fails the call, so the collector is told first.

#include "next.h"

#include <array>
#include <climits>
#include <cstdint>
#include <cstring>
#include <sys/socket.h>
#include <sys/uio.h>

namespace
{

// All of these functions take at most seven integers or pointers, so one signature serves to pass them on.
using word = std::uintptr_t;

struct buffers
{
  const iovec* first;
  std::size_t count;
};

buffers vector_at(word first, word count)
{
  const bool is_valid = first != 0 && static_cast<unsigned>(count) <= IOV_MAX;
  return {reinterpret_cast<const iovec*>(first), is_valid ? static_cast<unsigned>(count) : 0};
}

buffers message_at(word address)
{
  const auto* const message = reinterpret_cast<const msghdr*>(address);
  return message != nullptr ? vector_at(reinterpret_cast<word>(message->msg_iov), message->msg_iovlen) : buffers{};
}

template <class Call>
word with_buffers(buffers given, bool writes_buffers, const void* caller, Call call)
{
  const races::preload_hooks* const hooks = cuda_events_races_hooks;
  if (hooks == nullptr)
  {
    return call();
  }
  std::array<std::uint64_t, IOV_MAX / 64> has_begun{};
  for (std::size_t index = 0; index < given.count; ++index)
  {
    const iovec& each = given.first[index];
    has_begun[index / 64] |= std::uint64_t{hooks->begin_io(each.iov_base, each.iov_len, writes_buffers, caller)}
                          << (index % 64);
  }
  const word result = call();
  for (std::size_t index = 0; index < given.count; ++index)
  {
    if (((has_begun[index / 64] >> (index % 64)) & 1U) != 0)
    {
      hooks->end_io(given.first[index].iov_base, given.first[index].iov_len);
    }
  }
  return result;
}

constexpr bool fills = true;
constexpr bool sends = false;

} // namespace

#define RACES_IO(name, direction, given, ...)                                                             \
  RACES_INTERPOSE(word, name, word a, word b, word c, word d, word e, word f, word g)                     \
  {                                                                                                       \
    __VA_ARGS__;                                                                                          \
    return with_buffers(                                                                                  \
      given, direction, __builtin_return_address(0), [=] { return next_##name()(a, b, c, d, e, f, g); }); \
  }

#define RACES_BUFFER(name, direction, address, size) \
  RACES_IO(name, direction, (buffers{&one, 1}), const iovec one{reinterpret_cast<void*>(address), size})
#define RACES_VECTOR(name, direction) RACES_IO(name, direction, vector_at(b, c), )

// clang-format off
RACES_BUFFER(read, fills, b, c)
RACES_BUFFER(pread, fills, b, c)
RACES_BUFFER(pread64, fills, b, c)
RACES_BUFFER(recv, fills, b, c)
RACES_BUFFER(recvfrom, fills, b, c)
RACES_BUFFER(getrandom, fills, a, b)
RACES_BUFFER(fread, fills, a, b * c)
RACES_BUFFER(fread_unlocked, fills, a, b * c)
RACES_BUFFER(__read_chk, fills, b, c)
RACES_BUFFER(__pread_chk, fills, b, c)
RACES_BUFFER(__pread64_chk, fills, b, c)
RACES_BUFFER(__recv_chk, fills, b, c)
RACES_BUFFER(__recvfrom_chk, fills, b, c)
RACES_BUFFER(__fread_chk, fills, a, c * d)
RACES_BUFFER(__fread_unlocked_chk, fills, a, c * d)
RACES_VECTOR(readv, fills)
RACES_VECTOR(preadv, fills)
RACES_VECTOR(preadv2, fills)
RACES_VECTOR(preadv64, fills)
RACES_VECTOR(preadv64v2, fills)
RACES_IO(recvmsg, fills, message_at(b), )

RACES_BUFFER(write, sends, b, c)
RACES_BUFFER(pwrite, sends, b, c)
RACES_BUFFER(pwrite64, sends, b, c)
RACES_BUFFER(send, sends, b, c)
RACES_BUFFER(sendto, sends, b, c)
RACES_BUFFER(fwrite, sends, a, b * c)
RACES_BUFFER(fwrite_unlocked, sends, a, b * c)
RACES_VECTOR(writev, sends)
RACES_VECTOR(pwritev, sends)
RACES_VECTOR(pwritev2, sends)
RACES_VECTOR(pwritev64, sends)
RACES_VECTOR(pwritev64v2, sends)
RACES_IO(sendmsg, sends, message_at(b), )

// The C library may hand these texts to the kernel as they are. A path seldom leaves its first page.
RACES_BUFFER(fputs, sends, a, std::strlen(reinterpret_cast<const char*>(a)))
RACES_BUFFER(fputs_unlocked, sends, a, std::strlen(reinterpret_cast<const char*>(a)))
RACES_BUFFER(puts, sends, a, std::strlen(reinterpret_cast<const char*>(a)))
RACES_BUFFER(access, sends, a, 1)
RACES_BUFFER(fopen, sends, a, 1)
RACES_BUFFER(fopen64, sends, a, 1)
RACES_BUFFER(open, sends, a, 1)
RACES_BUFFER(open64, sends, a, 1)
RACES_BUFFER(openat, sends, b, 1)
RACES_BUFFER(openat64, sends, b, 1)
RACES_BUFFER(stat, sends, a, 1)
RACES_BUFFER(stat64, sends, a, 1)
// clang-format on
