// Finds the host's accesses to pinned memory that a copy is still using.
//
// Whole pages of a copy are protected, so that an access faults at its line. The ends of an upload's source are saved,
// and compared when the host learns that the upload is over. Wherever a correct program might touch the memory, or
// hand it to a system call, before we know that it may, the watch is dropped and counted.

#pragma once

#include "session.h"

namespace races
{

// For the copy that the stream was just given.
void watch_upload(id stream, byte_range source);
void watch_download(id stream, byte_range target);

// The latest work may write this pinned memory.
void note_gpu_write(byte_range range);
void note_kernel_footprint(const footprint& accesses);

// The stream has been given host code that we cannot follow, which may use any memory.
void note_host_node(id stream);

// These two report what has changed.
void end_watches_before(id event);
void end_watches_in(byte_range range);

void drop_watches_before(id stream);
void drop_all_watches();

// Without the lock, for the child of a fork and for the end of checking.
void unprotect_everything();

// False if the memory cannot be read. It never faults.
bool read_host_memory(byte_range range, void* bytes);

} // namespace races
