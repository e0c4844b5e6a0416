// What the host knows to have completed, from its waits and from words in pinned memory that it shares with streams.

#pragma once

#include "../footprints/reader.h"
#include "flag_watch.h"
#include "kernel_watch.h"

namespace races
{

struct host_word
{
  id object; // A gate, or the event that a write completes.
  std::uint64_t address;
  std::size_t size;
  gate_condition condition;
  std::uint64_t value;
  CUcontext context;
  CUevent marker; // After a write, in case the host resets the word before we look.
};

class host_knowledge
{
public:
  host_knowledge(session& state,
                 const driver_api& driver,
                 call_sites& sites,
                 footprint_reader& reader,
                 page_protection& pages,
                 host_watch& watch,
                 flag_watch& flags,
                 kernel_watch& kernels)
      : session_(state)
      , driver_(driver)
      , sites_(sites)
      , reader_(reader)
      , pages_(pages)
      , watch_(watch)
      , flags_(flags)
      , kernels_(kernels)
  {}

  // The host knows that the model's event has completed. This calls no driver function.
  void learn(id event, id site = 0);

  // The same after a call that waited, with the finished kernels checked first. A program that aborts over a wrong
  // result then has its finding already.
  void after_waiting(id event);

  // The stream waits for the word, or writes it.
  void add_gate(id stream, const host_word& word);
  void add_write(id stream, const host_word& word);

  // After the call that issued the stream's latest write.
  void mark_write(const stream_info& stream);

  // The host may have polled a word that a stream wrote, and opened a gate.
  void poll_words();

  void forget_words_of(CUcontext context);

private:
  // By stream, in order, so that only the first of each needs a look.
  using word_queues = std::map<id, std::deque<host_word>>;

  template <class Test, class Action>
  void remove_words(word_queues& queues, Test has_happened, Action act);
  bool is_satisfied(const host_word& word);
  void poll_gates();

  session& session_;
  const driver_api& driver_;
  call_sites& sites_;
  footprint_reader& reader_;
  page_protection& pages_;
  host_watch& watch_;
  flag_watch& flags_;
  kernel_watch& kernels_;
  word_queues gates_;
  word_queues writes_;
  std::atomic<std::size_t> count_{0};
};

} // namespace races
