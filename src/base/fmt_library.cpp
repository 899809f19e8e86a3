// The compiled part of fmt, from its own headers. Debian has it only as a shared library, and that would load the
// shared C++ runtime at every start.
#include <fmt/format-inl.h>

template char fmt::detail::decimal_point_impl<char>(locale_ref);
template fmt::detail::thousands_sep_result<char> fmt::detail::thousands_sep_impl<char>(locale_ref);
