// The shape of the core, be it ours or NVIDIA's.
//
// RUN: %{cxx} %{precompiled} -fsyntax-only %s

#include <cuda/devices>
#include <cuda/stream>

#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

template <class T, class Handle>
constexpr bool is_view = std::is_trivially_copyable_v<T> && std::is_convertible_v<Handle, T>
                      && sizeof(T) == sizeof(void*) && std::is_same_v<typename T::value_type, Handle>;

template <class T, class View>
constexpr bool is_owner =
  std::is_base_of_v<View, T> && sizeof(T) == sizeof(View) && std::is_nothrow_move_constructible_v<T>
  && std::is_nothrow_move_assignable_v<T> && std::is_nothrow_destructible_v<T>
  && std::is_nothrow_constructible_v<T, cuda::no_init_t> && std::is_constructible_v<T, cuda::device_ref>
  && std::is_same_v<decltype(std::declval<T&>().release()), typename View::value_type>
  && std::is_same_v<decltype(T::from_native_handle(std::declval<typename View::value_type>())), T>;

static_assert(is_view<cuda::event_ref, cudaEvent_t>);
static_assert(is_view<cuda::stream_ref, cudaStream_t>);
static_assert(is_owner<cuda::event, cuda::event_ref>);
static_assert(is_owner<cuda::timed_event, cuda::event>);
static_assert(is_owner<cuda::stream, cuda::stream_ref>);

constexpr cudaEvent_t no_handle = nullptr;
constexpr cuda::event_ref no_event{no_handle};
static_assert(!no_event && no_event.get() == no_handle);
static_assert(no_event == no_handle && no_handle == no_event && !(no_event != no_handle));

constexpr cuda::device_ref second_device = 1;
static_assert(second_device.get() == 1 && second_device == 1 && second_device != cuda::device_ref{0});

static_assert(static_cast<unsigned>(cuda::event_flags::none) == cudaEventDefault);
static_assert(static_cast<unsigned>(cuda::event_flags::blocking_sync | cuda::event_flags::interprocess)
              == (cudaEventBlockingSync | cudaEventInterprocess));
static_assert(cuda::stream::default_priority == 0);

// Every operation works through a const view, and has the stated type.
void operations(const cuda::stream_ref& stream, const cuda::event_ref& event, const cuda::timed_event& timed)
{
  static_assert(std::is_void_v<decltype(event.record(stream))>);
  static_assert(std::is_void_v<decltype(event.sync())>);
  static_assert(std::is_same_v<decltype(event.is_done()), bool>);
  static_assert(std::is_same_v<decltype(timed - timed), cuda::std::chrono::nanoseconds>);

  static_assert(std::is_void_v<decltype(stream.sync())>);
  static_assert(std::is_void_v<decltype(stream.wait(event))>);
  static_assert(std::is_void_v<decltype(stream.wait(stream))>);
  static_assert(std::is_same_v<decltype(stream.is_done()), bool>);
  static_assert(std::is_same_v<decltype(stream.priority()), int>);
  static_assert(std::is_same_v<decltype(stream.device()), cuda::device_ref>);
  static_assert(std::is_same_v<decltype(stream.id()), cuda::stream_id>);
  static_assert(std::is_same_v<decltype(stream.record_event()), cuda::event>);
  static_assert(std::is_same_v<decltype(stream.record_timed_event(cuda::event_flags::none)), cuda::timed_event>);

  static_assert(std::is_void_v<decltype(second_device.init())>);
  static_assert(std::is_convertible_v<decltype(second_device.name()), std::string_view>);
  static_assert(std::is_constructible_v<std::string, decltype(second_device.name())>);
  static_assert(std::is_same_v<decltype(second_device.name() == "name"), bool>);
  static_assert(std::is_same_v<decltype(std::declval<std::ostream&>() << second_device.name()), std::ostream&>);
  static_assert(std::is_same_v<decltype(second_device.has_peer_access_to(0)), bool>);
#if CUDART_VERSION >= 12040
  static_assert(std::is_same_v<decltype(second_device.peers()), cuda::std::span<const cuda::device_ref>>);
#endif
  static_assert(std::is_convertible_v<decltype(cuda::devices[0]), cuda::device_ref>);
  static_assert(std::is_convertible_v<decltype(cuda::devices.begin()[1]), cuda::device_ref>);
  static_assert(std::is_integral_v<decltype(cuda::devices.end() - cuda::devices.begin())>);
  static_assert(std::is_unsigned_v<decltype(cuda::devices.size())>);
}
