#pragma once

#include <functional>
#include <memory>
#include <string>

#include "types/arrays.h"

namespace lakeload {

/// A scalar function that the embedding program computes, such as a UDF of Python. All of the process's queries can
/// call it.
struct HeldFunction {
  /// In lower case. It cannot hide a function of Lakeload's own.
  std::string name;
  DataType result;
  bool is_volatile = false;
  /// Gives a value for each row of the arguments. It is called from several threads at once.
  std::function<Result<ArrayPtr>(const Schema&, const BatchPtr& arguments)> compute;
};

/// Its name finds it for as long as the result lives, or until another takes that name.
std::shared_ptr<const HeldFunction> HoldFunction(HeldFunction function);
/// Null if there is none.
std::shared_ptr<const HeldFunction> FindHeldFunction(const std::string& name);

}  // namespace lakeload
