#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>

// Reaches all fields of a plain struct, so that one which is added later cannot be forgotten.

namespace lakeload {

struct AnyField {
  template <typename T>
  operator T() const&;  // NOLINT(google-explicit-constructor): it stands for any initialiser.
};

template <typename T, typename... Fields>
consteval size_t CountFields() {
  if constexpr (requires { T{Fields()..., AnyField()}; }) {
    return CountFields<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// A tuple of references. A wrong count does not compile.
template <typename T>
auto FieldsOf(T& object) {
  constexpr size_t kCount = CountFields<std::remove_const_t<T>>();
#define LAKELOAD_TIE(count, ...)     \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = object;    \
    return std::tie(__VA_ARGS__);    \
  }
  LAKELOAD_TIE(1, a)
  LAKELOAD_TIE(2, a, b)
  LAKELOAD_TIE(3, a, b, c)
  LAKELOAD_TIE(4, a, b, c, d)
  LAKELOAD_TIE(5, a, b, c, d, e)
  LAKELOAD_TIE(6, a, b, c, d, e, f)
  LAKELOAD_TIE(7, a, b, c, d, e, f, g)
  LAKELOAD_TIE(8, a, b, c, d, e, f, g, h)
  LAKELOAD_TIE(9, a, b, c, d, e, f, g, h, i)
  LAKELOAD_TIE(10, a, b, c, d, e, f, g, h, i, j)
  LAKELOAD_TIE(11, a, b, c, d, e, f, g, h, i, j, k)
  LAKELOAD_TIE(12, a, b, c, d, e, f, g, h, i, j, k, l)
  LAKELOAD_TIE(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  LAKELOAD_TIE(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  LAKELOAD_TIE(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  LAKELOAD_TIE(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  LAKELOAD_TIE(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  LAKELOAD_TIE(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  LAKELOAD_TIE(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  LAKELOAD_TIE(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  LAKELOAD_TIE(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  LAKELOAD_TIE(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  LAKELOAD_TIE(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  LAKELOAD_TIE(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
#undef LAKELOAD_TIE
}

}  // namespace lakeload
