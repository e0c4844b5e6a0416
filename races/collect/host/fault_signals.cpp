#include "fault_signals.h"

#include <csignal>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <utility>

namespace races
{
namespace
{

// A program that installs a handler over ours may chain to it, so each time that we install ours again, it is another
// function with a predecessor of its own.
constexpr std::size_t most_installs = 16;
std::array<struct sigaction, most_installs> predecessors;
std::array<int, most_installs> installed_for;
std::size_t installs = 0;

std::atomic<void*> spare_stack{nullptr};

session* signal_session        = nullptr;
fault_handler* signal_receiver = nullptr;

#ifdef __x86_64__
constexpr bool is_supported = true;

const void* instruction_of(const ucontext_t& state)
{
  return reinterpret_cast<const void*>(state.uc_mcontext.gregs[REG_RIP]);
}

bool is_write(const ucontext_t& state)
{
  return (state.uc_mcontext.gregs[REG_ERR] & 2) != 0;
}

// An exchange, or an instruction with the lock prefix. A prefix for the operand's size may come first.
bool is_atomic_instruction(const ucontext_t& state)
{
  const auto* code = static_cast<const unsigned char*>(instruction_of(state));
  code += *code == 0x66 || (*code & 0xF0U) == 0x40 ? 1 : 0;
  return *code == 0xF0 || *code == 0x86 || *code == 0x87;
}

void set_stepping(ucontext_t& state, bool on)
{
  constexpr greg_t trap_flag       = 0x100;
  state.uc_mcontext.gregs[REG_EFL] = (state.uc_mcontext.gregs[REG_EFL] & ~trap_flag) | (on ? trap_flag : 0);
}
#else
constexpr bool is_supported = false;

const void* instruction_of(const ucontext_t&)
{
  return nullptr;
}

bool is_write(const ucontext_t&)
{
  return false;
}

bool is_atomic_instruction(const ucontext_t&)
{
  return false;
}

void set_stepping(ucontext_t&, bool) {}
#endif

// The program's alternate signal stack may be a few kilobytes.
void on_large_stack(const std::function<void()>& action)
{
  constexpr std::size_t size = 1U << 20U;
  void* memory               = spare_stack.exchange(nullptr);
  memory = memory != nullptr
           ? memory
           : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED)
  {
    return signal_session->guarded(action);
  }
  auto* const contexts = new (memory) ucontext_t[2];
  getcontext(&contexts[1]);
  contexts[1].uc_stack             = {contexts + 2, 0, size - (2 * sizeof *contexts)};
  contexts[1].uc_link              = &contexts[0];
  this_thread().large_stack_action = &action;
  makecontext(&contexts[1], [] { signal_session->guarded(*this_thread().large_stack_action); }, 0);
  swapcontext(&contexts[0], &contexts[1]);
  if (void* const other = spare_stack.exchange(memory))
  {
    munmap(other, size);
  }
}

bool handle_fault(std::uint64_t address, ucontext_t& state)
{
  std::uint64_t& free_entry = this_thread().stepped_addresses[this_thread().stepped_addresses[0] == 0 ? 0 : 1];
  const bool can_step       = free_entry == 0 && sigismember(&state.uc_sigmask, SIGTRAP) == 0;
  const page_fault fault{address, is_write(state), is_atomic_instruction(state), can_step};
  const std::uint64_t changes_before = signal_receiver->protection_changes();
  std::optional<native_stack> stack;
  fault_outcome outcome = fault_outcome::not_ours;
  const auto decide     = [&] { outcome = signal_receiver->on_page_fault(fault, stack ? &*stack : nullptr); };
  on_large_stack(std::cref(decide));
  if (outcome == fault_outcome::needs_stack)
  {
    stack.emplace(instruction_of(state));
    on_large_stack(std::cref(decide));
  }
  if (outcome == fault_outcome::step_over)
  {
    free_entry = address;
    set_stepping(state, true);
  }
  // Another thread may have ended the watch since the fault. So a fault is the program's only if it repeats, with no
  // change of protection in between.
  const std::array<std::uint64_t, 2> fault_now{address, signal_receiver->protection_changes()};
  const bool repeats          = outcome == fault_outcome::not_ours && this_thread().retried_fault == fault_now;
  this_thread().retried_fault = {outcome == fault_outcome::not_ours && !repeats ? address : 0, changes_before};
  return !repeats;
}

bool handle_trap(ucontext_t& state)
{
  if (this_thread().stepped_addresses[0] == 0)
  {
    return false;
  }
  set_stepping(state, false);
  on_large_stack([] {
    for (const std::uint64_t address : this_thread().stepped_addresses)
    {
      if (address != 0)
      {
        signal_receiver->end_step(address);
      }
    }
  });
  this_thread().stepped_addresses = {};
  return true;
}

// Does what the kernel would have done without us.
void forward(struct sigaction& predecessor, int number, siginfo_t* info, ucontext_t& state)
{
  const struct sigaction action = predecessor;
  if (action.sa_handler == SIG_IGN && info->si_code <= 0)
  {
    return;
  }
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
  {
    this_thread().in_collector = true; // Otherwise our handler would be put back.
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0)
  {
    predecessor = {};
  }
  sigset_t blocked;
  sigorset(&blocked, &state.uc_sigmask, &action.sa_mask);
  if ((action.sa_flags & SA_NODEFER) == 0)
  {
    sigaddset(&blocked, number);
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, nullptr, _NSIG / 8); // The preloaded function would change it.
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, info, &state) : action.sa_handler(number);
}

template <std::size_t Install>
void handler(int number, siginfo_t* info, void* context)
{
  const int saved_errno = errno;
  auto& state           = *static_cast<ucontext_t*>(context);
  const bool handled =
    number == SIGTRAP ? handle_trap(state) : info->si_code == SEGV_ACCERR && handle_fault(id_of(info->si_addr), state);
  errno = saved_errno;
  if (!handled)
  {
    forward(predecessors[Install], number, info, state);
  }
}

template <std::size_t... Installs>
constexpr auto make_handlers(std::index_sequence<Installs...>)
{
  return std::array{&handler<Installs>...};
}

constexpr auto signal_handlers = make_handlers(std::make_index_sequence<most_installs>{});

bool install_handler(int number)
{
  struct sigaction current = {};
  sigaction(number, nullptr, &current);
  if (std::find(signal_handlers.begin(), signal_handlers.end(), current.sa_sigaction) != signal_handlers.end())
  {
    return true;
  }
  std::size_t index = 0;
  while (index < installs && (installed_for[index] != number || predecessors[index].sa_handler != current.sa_handler))
  {
    ++index;
  }
  if (index == most_installs)
  {
    return false;
  }
  installs              = std::max(installs, index + 1);
  installed_for[index]  = number;
  predecessors[index]   = current;
  struct sigaction ours = {};
  ours.sa_sigaction     = signal_handlers[index];
  ours.sa_flags         = SA_SIGINFO | (current.sa_flags & (SA_ONSTACK | SA_RESTART));
  sigfillset(&ours.sa_mask);
  return sigaction(number, &ours, nullptr) == 0;
}

} // namespace

void set_fault_handler(session& state, fault_handler& handler)
{
  signal_session  = &state;
  signal_receiver = &handler;
}

bool catch_faults()
{
  return is_supported && install_handler(SIGSEGV) && install_handler(SIGTRAP);
}

} // namespace races
