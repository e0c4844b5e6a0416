// Every kind of event that a stream can record, behind one interface, so that a test is compiled once for them all.
#pragma once

#include <support/library.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <catch2/generators/catch_generators_range.hpp>

#include <array>
#include <memory>

namespace test
{
class any_event
{
public:
  virtual ~any_event()                                                        = default;
  virtual void record(cuda::stream_ref stream)                                = 0;
  virtual void make_wait(cuda::stream_ref stream) const                       = 0;
  virtual void sync() const                                                   = 0;
  virtual void sync_any() const                                               = 0;
  [[nodiscard]] virtual bool is_done() const                                  = 0;
  [[nodiscard]] virtual bool sync_for(std::chrono::nanoseconds timeout) const = 0;
};

template <class Event>
class event_of_kind final : public any_event
{
public:
  explicit event_of_kind(cuda::stream_ref stream)
      : events_{make(stream)}
  {}

  void record(cuda::stream_ref stream) override
  {
    if constexpr (is_lease)
    {
      events_[0] = make(stream);
    }
    else
    {
      events::record(stream, events_[0]);
    }
  }

  void make_wait(cuda::stream_ref stream) const override
  {
    events::wait(stream, events_[0]);
  }

  void sync() const override
  {
    events::sync(events_[0]);
  }

  void sync_any() const override
  {
    events::sync_any(events_);
  }

  [[nodiscard]] bool is_done() const override
  {
    return events::is_done(events_[0]);
  }

  [[nodiscard]] bool sync_for(std::chrono::nanoseconds timeout) const override
  {
    return events::sync_for(events_[0], timeout);
  }

private:
  static constexpr bool is_lease = std::is_same_v<Event, events::event_lease<>>;

  Event make(cuda::stream_ref stream)
  {
    if constexpr (is_lease)
    {
      return pool_.record(stream);
    }
    else if constexpr (std::is_same_v<Event, cuda::event>)
    {
      // Not through its constructor, which in NVIDIA's core needs a context for a default stream.
      return cuda::event::from_native_handle(events::basic_event<>{stream}.release());
    }
    else
    {
      return Event{stream};
    }
  }

  events::event_pool pool_;
  std::array<Event, 1> events_;
};

struct event_kind
{
  const char* name;
  //! An event, recorded on that stream.
  std::unique_ptr<any_event> (*recorded_on)(cuda::stream_ref);
};

template <class Event>
std::unique_ptr<any_event> record_kind(cuda::stream_ref stream)
{
  return std::make_unique<event_of_kind<Event>>(stream);
}

inline constexpr std::array<event_kind, 4> event_kinds{{
  {"cuda::event", record_kind<cuda::event>},
  {"basic_event", record_kind<events::basic_event<events::flags::blocking_sync>>},
  {"event_lease", record_kind<events::event_lease<>>},
  {"polled_event", record_kind<events::polled_event>},
}};
} // namespace test

//! Declares `kind`, and runs the rest of the test for each.
#define FOR_EACH_EVENT_KIND()                                            \
  const test::event_kind kind = GENERATE(from_range(test::event_kinds)); \
  CAPTURE(kind.name)
