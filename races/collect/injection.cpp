// The entry points: for the driver and NVTX, through CUDA_INJECTION64_PATH and NVTX_INJECTION64_PATH, for the
// preloaded library, and for the pytest plugin.

#include "../preload/hooks.h"
#include "calls/dispatcher.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

namespace races
{
namespace
{

struct attachment
{
  collector tool;
  dispatcher calls{tool};
  pid_t process = getpid();
};

// For the callbacks that take no argument. It is never destroyed, since some come while the process exits.
std::atomic<attachment*> attached{nullptr};

// A test may be the first to use CUDA, so these are kept for the attachment.
std::atomic<id> current_test{0};
std::atomic<bool> ends_with_test{false};

void tell_test(collector& tool)
{
  operation op = make_operation(operation_kind::begin_test, 0, current_test);
  op.value     = ends_with_test ? 1 : 0;
  tool.session.emit(std::move(op));
}

bool begin_io(const void* buffer, std::size_t size, bool writes_buffer, const void* caller)
{
  collector& tool = attached.load()->tool;
  const byte_range range{id_of(buffer), id_of(buffer) + size};
  bool has_begun = false;
  if (tool.memory.may_be_watched(range) && !this_thread().in_collector)
  {
    const auto begin = [&] {
      has_begun =
        tool.memory.overlaps_shared(range) || tool.session.with_lock([&] { return tool.pages.forbids(range, true); });
      if (has_begun)
      {
        tool.accesses.begin_io(range, writes_buffer, caller);
      }
    };
    tool.session.guarded(std::cref(begin));
  }
  return has_begun;
}

void end_io(const void* buffer, std::size_t size)
{
  collector& tool = attached.load()->tool;
  const auto end  = [&] { tool.accesses.end_io({id_of(buffer), id_of(buffer) + size}); };
  tool.session.guarded(std::cref(end));
}

// The size is not known yet, so a large block is noticed only if the memory in use is near its start.
bool may_be_in_use(const void* memory)
{
  constexpr std::uint64_t near = 2U << 20U;
  return attached.load()->tool.memory.may_be_programs_own({id_of(memory), id_of(memory) + near});
}

void before_free(const void* memory, std::size_t size, const void* caller)
{
  collector& tool = attached.load()->tool;
  const byte_range range{id_of(memory), id_of(memory) + size};
  if (tool.memory.may_be_programs_own(range) && !this_thread().in_collector && !in_handled_call())
  {
    const auto check = [&] { tool.accesses.before_free(range, caller); };
    tool.session.guarded(std::cref(check));
  }
}

void handler_changed()
{
  collector& tool = attached.load()->tool;
  if (!this_thread().in_collector)
  {
    tool.session.guarded([&] {
      if (const auto lock = tool.session.lock(); tool.pages.is_in_use())
      {
        catch_faults();
      }
    });
  }
}

// The child of a vfork shares our memory.
void before_exit()
{
  if (attachment& self = *attached; self.process == getpid() && !this_thread().in_collector)
  {
    self.tool.reader.drain_before_exit();
  }
}

void attach_to_preloaded(collector& tool)
{
  static constexpr preload_hooks ours{begin_io, end_io, may_be_in_use, before_free, handler_changed, before_exit};
  if (auto* const hooks =
        static_cast<decltype(&cuda_events_races_hooks)>(dlsym(RTLD_DEFAULT, "cuda_events_races_hooks")))
  {
    *hooks = &ours;
    tool.watch.allow_shared_pages();
  }
}

// glibc lets a handler call exit again. The other handlers still run, and the process gets the new status.
void end_checking(int status, void*)
{
  attachment& self = *attached;
  self.calls.end_checking();
  if (status == 0 && self.process == getpid() && self.tool.session.exit_status() != 0)
  {
    std::exit(self.tool.session.exit_status());
  }
}

void attach()
{
  attachment& self = *new attachment;
  attached         = &self;
  self.tool.session.guarded([&] {
    self.tool.session.count_unchecked(reason::python_version, self.tool.sites.python().is_unknown() ? 1 : 0);
    if (current_test != 0)
    {
      tell_test(self.tool);
    }
    self.calls.subscribe();
    pthread_atfork([] { attached.load()->calls.before_fork(); },
                   [] { attached.load()->calls.after_fork(false); },
                   [] { attached.load()->calls.after_fork(true); });
    attach_to_preloaded(self.tool);
  });
  on_exit(end_checking, nullptr);
}

void name_stream(void* stream, const char* name)
{
  if (attachment* const self = attached)
  {
    self->tool.session.guarded(
      [&] { self->tool.streams.name(static_cast<CUstream>(stream), name != nullptr ? name : ""); });
  }
}

} // namespace
} // namespace races

extern "C" [[gnu::visibility("default")]] int InitializeInjection()
{
  static std::once_flag once;
  try
  {
    std::call_once(once, races::attach);
  }
  catch (const std::exception& error)
  {
    std::fprintf(stderr, "cuda-events races: %s\n", error.what());
  }
  return 1;
}

// As the operation of that name.
extern "C" [[gnu::visibility("default")]] void cuda_events_races_begin_test(std::uint64_t number, bool is_own_work)
{
  races::current_test   = number;
  races::ends_with_test = is_own_work;
  if (races::attachment* const self = races::attached)
  {
    self->tool.session.guarded([&] { races::tell_test(self->tool); });
  }
}

// Writes the findings of all the work so far. The program learns nothing from this wait, so it orders nothing.
extern "C" [[gnu::visibility("default")]] void cuda_events_races_flush()
{
  if (races::attachment* const self = races::attached)
  {
    self->tool.session.guarded([&] {
      self->tool.reader.drain();
      self->tool.session.periodic_checkpoint();
      self->tool.names.ask_soon();
    });
  }
}

// Each copy of NVTX in the process calls this.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(const void* (*export_table)(std::uint32_t))
{
  return races::attach_to_nvtx(export_table, races::name_stream) ? 1 : 0;
}
