// Random programs against a model of what waits for what. Set RC_PARAMS for another seed or a longer run.
//
// Streams are held by gates. The model knows, for each stream and event, the set of gates that come before it. After
// every step, exactly those with no closed gate before them must have finished.
#include <support/library.h>

#include <cuda_events/basic_event.h>
#include <cuda_events/host_event.h>
#include <cuda_events/polled_event.h>
#include <cuda_events/pool.h>
#include <cuda_events/sync.h>

#include <rapidcheck.h>

#include <array>
#include <bitset>
#include <cstdlib>
#include <deque>
#include <variant>

namespace
{
constexpr std::size_t width = 4; // Streams and slots for events, in each program.
using gate_set              = std::bitset<128>;

enum class verb
{
  hold,
  hold_by_host_event,
  open,
  record_event,
  record_polled,
  record_lease,
  wait,
  fork,
  join,
  move,
  release,
  trim,
};
constexpr std::array verb_names{"hold",
                                "hold_by_host_event",
                                "open",
                                "record_event",
                                "record_polled",
                                "record_lease",
                                "wait",
                                "fork",
                                "join",
                                "move",
                                "release",
                                "trim"};

struct step
{
  verb what          = verb::hold;
  std::size_t a      = 0;
  std::size_t b      = 0;
  std::size_t c      = 0;
  bool on_new_thread = false;

  [[maybe_unused]] friend std::ostream& operator<<(std::ostream& out, const step& s)
  {
    return out << verb_names.at(static_cast<std::size_t>(s.what)) << '(' << s.a << ", " << s.b << ", " << s.c
               << (s.on_new_thread ? ") on a new thread" : ")");
  }
};

rc::Gen<std::vector<step>> programs()
{
  const auto below = [](std::size_t limit) {
    return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, limit));
  };
  const auto make = [](std::size_t code) {
    const auto digit = [&code](std::size_t base) { return std::exchange(code, code / base) % base; };
    return step{static_cast<verb>(digit(verb_names.size())), digit(width), digit(width), digit(width), digit(4) == 3};
  };
  return rc::gen::container<std::vector<step>>(
    rc::gen::map(below(verb_names.size() * width * width * width * 4), make));
}

class player
{
public:
  player(events::event_pool& pool, const cuda::stream* streams)
      : pool_(pool)
      , streams_(streams)
  {}

  void play(const std::vector<step>& program)
  {
    for (const step& s : program)
    {
      s.on_new_thread ? test::on_new_thread([&] { apply(s); }) : apply(s);
      compare_with_model();
    }
    while (closed_.any())
    {
      open(0);
      compare_with_model();
    }
  }

private:
  using any_event = std::variant<std::monostate, events::basic_event<>, events::polled_event, events::event_lease<>>;

  struct slot
  {
    any_event event;
    gate_set after;
  };

  template <class Act>
  static void with_event(const slot& s, Act act)
  {
    std::visit(
      [&](const auto& event) {
        if constexpr (events::is_event_v<decltype(event)>)
        {
          act(event);
        }
      },
      s.event);
  }

  //! Records the slot's event again if it is of that kind, and else replaces it.
  template <class Event>
  void record(slot& into, std::size_t stream)
  {
    if (auto* const existing = std::get_if<Event>(&into.event))
    {
      events::record(streams_[stream], *existing);
    }
    else
    {
      into.event = Event{streams_[stream]};
    }
    into.after = stream_after_.at(stream);
  }

  void hold(std::size_t stream, bool by_host_event)
  {
    if (openers_.size() == closed_.size())
    {
      return;
    }
    closed_.set(openers_.size());
    stream_after_.at(stream).set(openers_.size());
    if (by_host_event)
    {
      events::wait(streams_[stream], host_events_.emplace_back());
      openers_.emplace_back([&event = host_events_.back()] { event.signal(); });
    }
    else
    {
      openers_.emplace_back([&gate = gates_.emplace_back(streams_[stream].get())] { gate.open(); });
    }
  }

  //! Opens the first closed gate from that one on, if any.
  void open(std::size_t from)
  {
    for (std::size_t offset = 0; offset < openers_.size(); ++offset)
    {
      if (const std::size_t gate = (from + offset) % openers_.size(); closed_[gate])
      {
        openers_[gate]();
        closed_.reset(gate);
        return;
      }
    }
  }

  void apply(const step& s)
  {
    slot& chosen = slots_.at(s.a);
    auto& after  = stream_after_;
    switch (s.what)
    {
      case verb::hold:
      case verb::hold_by_host_event:
        hold(s.a, s.what == verb::hold_by_host_event);
        break;
      case verb::open:
        open((s.a * width) + s.b);
        open((s.c * width) + s.b);
        break;
      case verb::record_event:
        record<events::basic_event<>>(chosen, s.b);
        break;
      case verb::record_polled:
        record<events::polled_event>(chosen, s.b);
        break;
      case verb::record_lease:
        chosen = {pool_.record(streams_[s.b]), after.at(s.b)};
        break;
      case verb::wait:
        with_event(chosen, [&](const auto& event) { events::wait(streams_[s.b], event); });
        after.at(s.b) |= chosen.after;
        break;
      case verb::fork:
        pool_.fork(streams_[s.a], streams_[s.b], streams_[s.c]);
        after.at(s.b) |= after.at(s.a);
        after.at(s.c) |= after.at(s.a);
        break;
      case verb::join:
        pool_.join(streams_[s.a], streams_[s.b], streams_[s.c]);
        after.at(s.a) |= after.at(s.b) | after.at(s.c);
        break;
      case verb::move:
        slots_.at(s.b) = std::exchange(chosen, {});
        break;
      case verb::release:
        chosen = {};
        break;
      case verb::trim:
        pool_.trim();
        break;
    }
  }

  void compare_with_model() const
  {
    // First all that should finish, which gives the rest time to finish wrongly.
    for (const bool held : {false, true})
    {
      for (std::size_t index = 0; index < width; ++index)
      {
        if ((stream_after_.at(index) & closed_).any() == held)
        {
          const cuda::stream& stream = streams_[index];
          expect(held ? !stream.is_done() : test::finishes(stream.get()), "stream", index, held);
        }
        if ((slots_.at(index).after & closed_).any() == held)
        {
          with_event(slots_.at(index), [&](const auto& event) {
            expect(events::sync_for(event, held ? 0s : 5s) != held, "event", index, held);
          });
        }
      }
    }
  }

  static void expect(bool as_modelled, const std::string& what, std::size_t index, bool held)
  {
    if (!as_modelled)
    {
      throw std::runtime_error{what + ' ' + std::to_string(index) + (held ? " finished too soon" : " is stuck")};
    }
  }

  events::event_pool& pool_;
  const cuda::stream* streams_;
  std::array<gate_set, width> stream_after_;
  std::array<slot, width> slots_;
  std::deque<test::gate> gates_;
  std::deque<events::host_event> host_events_;
  std::vector<std::function<void()>> openers_;
  gate_set closed_;
};
} // namespace

TEST_CASE_METHOD(test::fixture, "Random programs on two threads and one pool obey a happens-before model", "[property]")
{
  setenv("RC_PARAMS", "seed=1 max_success=60 max_size=60", 0);
  std::vector<cuda::stream> streams;
  while (streams.size() < 2 * width)
  {
    streams.emplace_back(test::device);
  }
  CHECK(rc::check([&] {
    const std::array<std::vector<step>, 2> both{*programs(), *programs()};
    events::event_pool pool{*rc::gen::inRange<std::size_t>(0, 8)};
    test::on_threads(both.size(), [&](int thread) { player{pool, &streams[thread * width]}.play(both.at(thread)); });
  }));
}
