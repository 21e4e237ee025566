#pragma once

#include <cstdint>
#include <optional>

// The limits of this process's control group, v1 or v2, and of those above it. Nothing where there is none.

namespace lakeload {

std::optional<int64_t> CgroupMemoryBytes();
/// The CPU quota, rounded up.
std::optional<int64_t> CgroupCores();

}  // namespace lakeload
