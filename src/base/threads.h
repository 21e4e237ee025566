#pragma once

#include <cstddef>
#include <functional>

namespace lakeload {

/// `LAKELOAD_THREADS`, else the number of cores that this process may run on.
size_t WorkerCount();

/// Calls `body(0)` to `body(count - 1)`, started in that order on up to `threads` threads, and waits for all.
/// An exception that a call throws is thrown again here.
void ParallelFor(size_t count, const std::function<void(size_t)>& body, size_t threads = WorkerCount());

}  // namespace lakeload
