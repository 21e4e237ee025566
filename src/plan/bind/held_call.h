#pragma once

#include <memory>
#include <span>

#include "plan/held_functions.h"

namespace lakeload {

/// The native of a call of a HeldFunction. It has a type of its own, so that the engine can tell it from others.
struct HeldCall {
  Result<ArrayPtr> operator()(std::span<const ArrayPtr> arrays, int64_t rows) const;

  std::shared_ptr<const HeldFunction> function;
  Schema arguments;
};

}  // namespace lakeload
