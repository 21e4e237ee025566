#pragma once

#include <memory>

namespace lakeload {

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};

/// An object of a C library, with the function that frees it.
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, FreeWith<kFree>>;

}  // namespace lakeload
