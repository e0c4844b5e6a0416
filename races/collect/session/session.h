// A process's model, and the file through which the cuda-events command learns of it.
//
// The session's lock also guards the state of the other parts, since that must change in the order in which the model
// is told. The driver holds locks of its own during some callbacks, so it is never called under ours.

#pragma once

#include "../../../common/record_file.h"
#include "../../../common/site_owner.h"
#include "../../model/reasons.h"
#include "../../records/records.h"
#include "own_report.h"
#include "settings.h"
#include "thread_state.h"

#include <atomic>
#include <mutex>

namespace races
{

inline operation make_operation(operation_kind kind, id stream = 0, id object = 0, id site = 0)
{
  return {kind, stream, object, site};
}

inline id id_of(const void* handle)
{
  return reinterpret_cast<id>(handle);
}

// An event that only the model knows. It is destroyed there with its last owner.
using model_event = std::shared_ptr<const id>;

// Its functions take the lock themselves.
class session final : public site_owner
{
public:
  explicit session(const settings& options);

  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() override
  {
    if (!mutex.try_lock())
    {
      wait_for_lock();
    }
    return {mutex, std::adopt_lock};
  }

  void guarded(const std::function<void()>& action) noexcept override;

  // Gives an operation to the model and the log. Comparing its accesses is left to `check`.
  void emit(operation op);

  void emit(operation_kind kind, id stream = 0, id object = 0, id site = 0)
  {
    emit(make_operation(kind, stream, object, site));
  }

  void emit_on(byte_range range, operation_kind kind, id object = 0, id stream = 0);

  // Has `action` emit a stream's work later, but before anything else reaches the model or asks it. The model is
  // several times faster in a burst than between the program's own calls, which evict it from the processor's caches.
  void defer(id stream, std::function<void()> action);

  // These two need the lock.
  void issue_deferred();

  checker& model()
  {
    issue_deferred();
    return model_;
  }

  // The same without the deferred work.
  [[nodiscard]] const checker& lagging_model() const
  {
    return model_;
  }

  // While this stays the same, only one stream has been given work, and it has waited for nothing. It needs the lock.
  [[nodiscard]] std::uint64_t order_version() const
  {
    return order_version_;
  }

  // Checks the operations that are ready, in turns short enough not to hold up the program, and writes new findings.
  // Unless it `is_urgent`, deferred work is left while more keeps coming.
  void check(bool is_urgent = true);

  [[nodiscard]] bool is_logging() const
  {
    return options_.log;
  }

  // These two ask the model.
  [[nodiscard]] bool host_knows(id event);
  [[nodiscard]] bool completes(id event, position place);

  // It is placed at the site of the thread's current call, unless another is given.
  void count_unchecked(reason why, std::uint64_t count = 1, id site = this_thread().site);

  // For a launch whose own accesses were not all seen: one that awaits its footprint, or else the latest work.
  void count_unchecked_in(reason why, const operation& launch);

  id name(std::string_view text);

  // Odd, so that it is never the address of an event.
  id new_id()
  {
    return last_id_ += 2;
  }

  model_event new_event();
  model_event copy_event(id event);

  // Makes the event, which may be null, follow another too.
  void join(model_event& event, id other);

  // The work that a stream has been given so far.
  model_event event_after_stream(id stream);

  // The same for a context, or for all of them.
  model_event event_after_context(id context = 0);

  void define_site(id site, record_fields fields, std::string place) override;

  void set_current_site(id site) override
  {
    this_thread().site = site;
  }

  [[nodiscard]] std::string place_of(id site) const override
  {
    return own_report_.place_of(site);
  }

  // Whole lines, for the command alone.
  void add_records(const std::string& lines);

  // Writes the counts and all that is buffered. A program that waits very often does not get to fill the disk.
  void checkpoint();
  void periodic_checkpoint();

  void end();

  // The status for a process that would exit with 0. It is another only if the command cannot judge this process.
  [[nodiscard]] int exit_status() const;

  std::recursive_mutex mutex;

  // Set after a failure, at exit and in the child of a fork. Nothing is checked then.
  std::atomic<bool> stopped{false};
  std::function<void()> after_failure;

  // It is set with each new finding.
  std::atomic<bool> has_new_findings{false};

  // It is given each operation other than a launch that changes which memory streams use. What it returns is called
  // once the model has the operation.
  std::function<std::function<void()>(const operation& op)> on_memory_use;

private:
  void wait_for_lock();
  void let_others_lock() const;
  void issue(operation op, const std::function<void()>& afterwards = {});
  void write_results(bool at_end = false);

  checker model_;
  std::vector<std::function<void()>> deferred_;
  std::size_t deferred_work_     = 0;
  std::size_t deferred_at_check_ = 0;
  id deferring_stream_           = 0;
  std::atomic<int> waiting_threads_{0};
  bool is_issuing_deferred_    = false;
  std::uint64_t order_version_ = 1;
  const settings& options_;
  record_file file_;
  own_report own_report_;
  bool has_failed_              = false;
  bool has_reported_work_       = false;
  std::size_t reported_reasons_ = 0;
  result_records results_;
  std::unordered_map<std::string, id> names_;
  std::atomic<id> last_id_{1};
  int checkpoints_left_ = 0;
};

} // namespace races
