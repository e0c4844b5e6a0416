// What cuda::get_stream accepts, and which member it asks, be the core ours or NVIDIA's.
//
// RUN: %{cxx} %{precompiled} -fsyntax-only %s

#include <cuda/stream>

#include <cstddef>
#include <type_traits>

constexpr cudaStream_t null_stream = nullptr;

// Each member may throw or not, so that the call's noexcept shows which one was asked.
template <class Result, bool Nothrow = true>
struct with_stream
{
  [[nodiscard]] constexpr Result stream() const noexcept(Nothrow)
  {
    return Result{null_stream};
  }
};

template <class Result, bool Nothrow = true>
struct with_get_stream
{
  [[nodiscard]] constexpr Result get_stream() const noexcept(Nothrow)
  {
    return Result{null_stream};
  }
};

template <class Result>
struct with_query
{
  [[nodiscard]] constexpr Result query(cuda::get_stream_t /*tag*/) const noexcept
  {
    return Result{null_stream};
  }
};

template <bool Nothrow>
struct with_conversion
{
  constexpr operator cuda::stream_ref() const noexcept(Nothrow)
  {
    return null_stream;
  }
};

struct with_mutable_members
{
  cudaStream_t stream();
  cudaStream_t get_stream();
  cudaStream_t query(cuda::get_stream_t) noexcept;
};

template <class... Bases>
struct all_of : Bases...
{};

template <class T>
constexpr bool accepts = std::is_invocable_v<cuda::get_stream_t, T>;
template <class T>
constexpr bool never_throws = std::is_nothrow_invocable_v<cuda::get_stream_t, T>;
template <class T>
constexpr bool answers = cuda::get_stream(T{}) == null_stream && never_throws<T>;
template <class T>
constexpr bool may_throw = accepts<T> && !never_throws<T>;

static_assert(std::is_same_v<decltype(cuda::get_stream), const cuda::get_stream_t>);
static_assert(std::is_same_v<std::invoke_result_t<cuda::get_stream_t, const cuda::stream&>, cuda::stream_ref>);
static_assert(cuda::get_stream(cuda::stream_ref{null_stream}) == null_stream);
static_assert(cuda::stream_ref{null_stream}.query(cuda::get_stream) == null_stream);

static_assert(answers<cudaStream_t> && answers<with_conversion<true>>);
static_assert(answers<with_stream<cudaStream_t>> && answers<with_stream<cuda::stream_ref>>);
static_assert(answers<with_get_stream<cudaStream_t>> && answers<with_get_stream<cuda::stream_ref>>);
static_assert(answers<with_query<cudaStream_t>> && answers<with_query<cuda::stream_ref>>);

static_assert(may_throw<with_conversion<false>>);
static_assert(may_throw<with_stream<cudaStream_t, false>> && may_throw<with_get_stream<cudaStream_t, false>>);

static_assert(!accepts<int> && !accepts<cuda::event_ref> && !accepts<with_mutable_members&>);
static_assert(!accepts<with_stream<void*>> && !accepts<with_get_stream<void*>> && !accepts<with_query<void*>>);

// A conversion comes first, and stream() before query(). A member that gives no stream does not count.
static_assert(may_throw<all_of<with_conversion<false>, with_stream<cudaStream_t>, with_query<cudaStream_t>>>);
static_assert(may_throw<all_of<with_conversion<false>, with_get_stream<cudaStream_t>>>);
static_assert(may_throw<all_of<with_stream<cudaStream_t, false>, with_query<cudaStream_t>>>);
static_assert(answers<all_of<with_stream<void*, false>, with_query<cudaStream_t>>>);

// get_stream() has no rank among the others.
static_assert(!accepts<all_of<with_get_stream<cudaStream_t>, with_stream<cudaStream_t>>>);
static_assert(!accepts<all_of<with_get_stream<cudaStream_t>, with_query<cudaStream_t>>>);
