//! @file
//! `cuda::get_stream`.

#include <cuda_events/detail/driver/core_choice.h>

#if !CUDA_EVENTS_OWN_CORE
#  pragma GCC system_header
#  include_next <cuda/__stream/get_stream.h>
#elif !defined(CUDA_EVENTS_GET_STREAM_H)
#  define CUDA_EVENTS_GET_STREAM_H

#  include <cuda/__stream/stream_ref.h>

#  include <type_traits>
#  include <utility>

CUDA_EVENTS_BEGIN_DETAIL

enum class stream_route
{
  none,
  conversion,
  stream,
  get_stream,
  query,
};

// What asking an object for its stream in one way would give.
template <stream_route Route, class Result = void, bool Nothrow = false>
struct stream_answer
{
  static constexpr bool found         = std::is_convertible_v<Result, ::cuda::stream_ref>;
  static constexpr stream_route route = Route;
  static constexpr bool nothrow       = Nothrow;
};

using no_stream_answer = stream_answer<stream_route::none>;

// Never defined: only the types of calls to these are used.
template <class T>
auto try_stream(const T* object)
  -> stream_answer<stream_route::stream, decltype(object->stream()), noexcept(object->stream())>;
template <class T>
auto try_get_stream(const T* object)
  -> stream_answer<stream_route::get_stream, decltype(object->get_stream()), noexcept(object->get_stream())>;
template <class T>
auto try_query(const T* object, const ::cuda::get_stream_t* tag = nullptr)
  -> stream_answer<stream_route::query, decltype(object->query(*tag)), true>;
no_stream_answer try_stream(const volatile void*);
no_stream_answer try_get_stream(const volatile void*);
no_stream_answer try_query(const volatile void*);

template <class T, bool Converts = std::is_convertible_v<T, ::cuda::stream_ref>>
struct find_stream
{
  using type =
    stream_answer<stream_route::conversion, T, std::is_nothrow_constructible_v<::cuda::stream_ref, const T&>>;
};

template <class T>
struct find_stream<T, false>
{
  using member = decltype(detail::try_stream(std::declval<const T*>()));
  using getter = decltype(detail::try_get_stream(std::declval<const T*>()));
  using ranked = std::conditional_t<member::found, member, decltype(detail::try_query(std::declval<const T*>()))>;

  // CCCL rejects a type that has get_stream() beside another way, so accepting it would break a build on upgrading.
  using type = std::conditional_t<!getter::found, ranked, std::conditional_t<ranked::found, no_stream_answer, getter>>;
};

CUDA_EVENTS_END_DETAIL

CUDA_EVENTS_BEGIN_CORE

//! The type of `get_stream`.
struct get_stream_t
{
#  ifdef __NVCC__ // The member that is called may exist only on the host, or only on the device.
#    pragma nv_exec_check_disable
#  endif
  //! `source` itself if it converts to `stream_ref`. Otherwise, the result of `source.stream()`, or else that of
  //! `source.query(get_stream)`, which must be `noexcept`. A type with neither may have `source.get_stream()` instead.
  template <class T,
            class Answer                           = typename ::cuda_events::detail::find_stream<T>::type,
            ::std::enable_if_t<Answer::found, int> = 0>
  [[nodiscard]] CUDA_EVENTS_HOST_DEVICE constexpr stream_ref operator()(const T& source) const noexcept(Answer::nothrow)
  {
    using route = ::cuda_events::detail::stream_route;
    if constexpr (Answer::route == route::conversion)
    {
      return source;
    }
    else if constexpr (Answer::route == route::stream)
    {
      return source.stream();
    }
    else if constexpr (Answer::route == route::get_stream)
    {
      return source.get_stream();
    }
    else
    {
      static_assert(noexcept(source.query(*this)), "query(cuda::get_stream_t) must be noexcept");
      return source.query(*this);
    }
  }
};

#  ifdef __CUDA_ARCH__ // Device code cannot refer to a host variable, even an empty one.
[[maybe_unused]] __device__ constexpr get_stream_t get_stream{};
#  else
//! `get_stream(x)` returns the stream that `x` is or holds, in host or device code. It makes no driver call.
inline constexpr get_stream_t get_stream{};
#  endif

CUDA_EVENTS_END_CORE

#endif
