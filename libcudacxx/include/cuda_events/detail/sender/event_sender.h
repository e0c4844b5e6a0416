// The sender that when_done returns, and its operation state.

#pragma once

#include <cuda_events/detail/on_done/poller.h>
#include <cuda_events/detail/on_done/watched_event.h>
#include <cuda_events/detail/sender/library.h>

CUDA_EVENTS_BEGIN_DETAIL
CUDA_EVENTS_BEGIN_SENDERS

// The stop token is polled along with the event. So one thread alone decides how it completes, and no race is left.
template <class Held, class Receiver>
class event_operation final : watch // NOLINT(cppcoreguidelines-virtual-class-destructor): nothing deletes its base.
{
public:
  using operation_state_concept = execution::operation_state_t;

  event_operation(watched_event<Held> event, Receiver receiver)
      : event_(std::move(event))
      , receiver_(std::move(receiver))
  {}

  // Only before start(). CCCL's when_all does not compile without it, since g++ elides no copy into
  // [[no_unique_address]].
  event_operation(event_operation&& other) noexcept
      : event_operation(std::move(other.event_), std::move(other.receiver_))
  {}

  // Written out, since nvcc would make an implicit one device code too, and then warn of its members.
  ~event_operation() {} // NOLINT(modernize-use-equals-default)

  void start() noexcept
  {
    std::exception_ptr error = error_of([this] {
      event_.begin();
      start_polling(*this);
    });
    if (error != nullptr)
    {
      execution::set_error(std::move(receiver_), std::move(error));
    }
  }

private:
  bool poll(std::chrono::steady_clock::time_point now) noexcept override
  {
    stopped_ = execution::get_stop_token(execution::get_env(receiver_)).stop_requested();
    return stopped_ || event_.poll(now);
  }

  void finish() noexcept override
  {
    std::exception_ptr error = event_.end();
    if (stopped_)
    {
      execution::set_stopped(std::move(receiver_));
    }
    else if (error != nullptr)
    {
      execution::set_error(std::move(receiver_), std::move(error));
    }
    else
    {
      execution::set_value(std::move(receiver_));
    }
  }

  // No completion: the receiver may lead to a scheduler that main has destroyed by now.
  void abandon() noexcept override {}

  watched_event<Held> event_;
  Receiver receiver_;
  bool stopped_ = false;
};

template <class Held>
class event_sender
{
public:
  using sender_concept        = execution::sender_t;
  using completion_signatures = execution::completion_signatures<execution::set_value_t(),
                                                                 execution::set_error_t(std::exception_ptr),
                                                                 execution::set_stopped_t()>;

  // CCCL asks this way.
  template <class Self, class... Environment>
  CUDA_EVENTS_HOST_DEVICE static constexpr completion_signatures get_completion_signatures() noexcept
  {
    return {};
  }

  explicit event_sender(Held&& event)
      : event_(std::move(event))
  {}

  template <class Receiver>
  event_operation<Held, Receiver> connect(Receiver receiver) &&
  {
    return {watched_event<Held>{std::move(event_)}, std::move(receiver)};
  }

  template <class Receiver>
  event_operation<Held, Receiver> connect(Receiver receiver) const&
  {
    return {watched_event<Held>{Held(event_)}, std::move(receiver)};
  }

private:
  Held event_;
};

// Copies of a sender share an event that cannot be copied: CCCL's when_all, inside another adaptor, takes no move-only
// one.
template <class Held>
auto sender_of(Held event) // NOLINT(performance-unnecessary-value-param): a move of a Kokkos event is a copy.
{
  if constexpr (std::is_copy_constructible_v<Held>)
  {
    return event_sender<Held>{std::move(event)};
  }
  else
  {
    using shared = indirect<std::shared_ptr<const Held>>;
    return event_sender<shared>{shared{std::make_shared<const Held>(std::move(event))}};
  }
}

CUDA_EVENTS_END_SENDERS
CUDA_EVENTS_END_DETAIL
