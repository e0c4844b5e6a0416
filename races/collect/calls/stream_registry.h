// The model's numbers for the program's streams and contexts.

#pragma once

#include "../footprints/reader.h"
#include "call_table.h"

#include <optional>

namespace races
{

class stream_registry
{
public:
  stream_registry(session& state, const driver_api& driver, footprint_reader& reader);

  // Nothing if the stream is invalid or is being captured, so that the call does no work now.
  std::optional<stream_info> running(CUstream stream, const api_call& call);

  // The same outside a driver call, as the number or 0. The context may be null for the current one.
  id number_of(CUstream stream, CUcontext context);

  CUcontext parent_context(CUcontext context);
  [[nodiscard]] bool has_context(CUcontext context) const;
  void add_context(CUcontext context, CUdevice device);
  void forget(CUcontext context);
  void forget(CUstream stream);
  void name(CUstream stream, const char* text);

private:
  // A created stream, or a default stream with its context and, if it is per-thread, its thread.
  using stream_key = std::tuple<CUstream, CUcontext, const void*>;

  template <class Predicate>
  void forget_if(Predicate predicate);
  const void* thread_identity();
  std::optional<stream_info> add(const stream_key& key);

  session& session_;
  const driver_api& driver_;
  footprint_reader& reader_;
  pthread_key_t thread_end_{};
  std::map<stream_key, stream_info> streams_;
  std::map<CUstream, id> names_;
  std::map<CUcontext, CUdevice> contexts_;
  id last_number_ = 0;
};

} // namespace races
