// Macros with ordinary names, which other libraries and programs define before they include ours.
//
// The first inclusion defines them so that any use is an error. The second checks that they are still the same.

#ifndef USER_MACROS_DEFINED
#  define USER_MACROS_DEFINED

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)
// Qt
#  define signals      1 + 1
#  define slots        1 + 1
#  define emit         1 + 1
#  define forever      1 + 1
#  define foreach(...) 1 + 1
// Assertions, as in Apple's AssertMacros.h and in Unreal Engine
#  define check(...)   1 + 1
#  define verify(...)  1 + 1
#  define require(...) 1 + 1
#  define ensure(...)  1 + 1
// Code in the style of the Linux kernel
#  define likely(...)   1 + 1
#  define unlikely(...) 1 + 1
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)

#else

static_assert(signals + slots + emit + forever + foreach (x, y) == 10, "a macro of Qt's has changed");
static_assert(check(x) + verify(x) + require(x) + ensure(x) + likely(x) + unlikely(x) == 12, "a macro has changed");

#endif
