#pragma once

#include <deque>
#include <memory>

#include "formats/options.h"
#include "formats/source/slices.h"
#include "storage/storage.h"
#include "types/calendar.h"

namespace lakeload {

/// How long a file must not have changed to count as finished, where the store cannot tell of writers.
inline constexpr int64_t kStillMicros = 2 * kMicrosPerSecond;

/// Opens a listed file. Null if it is still being written, has changed since the listing, or is gone and may be.
/// Where the store cannot tell of writers, waits until the file has been still for two seconds. The result has
/// the file's `shown` as its path, and so have errors.
Result<std::unique_ptr<InputFile>> OpenIfSettled(Env env, const SourceFile& file, const ListingOptions& options);

/// OpenIfSettled for one slice after another. Objects in a bucket are fetched ahead.
class SliceOpener {
 public:
  /// The slices and the options must outlive it.
  SliceOpener(Env env, std::span<const Slice> slices, const ListingOptions& options)
      : env_(env), rest_(slices), options_(options) {}

  /// Once for each slice.
  Result<std::unique_ptr<InputFile>> Next();

 private:
  Env env_;
  std::span<const Slice> rest_;
  const ListingOptions& options_;
  std::deque<std::unique_ptr<InputFile>> ahead_;
  int64_t ahead_bytes_ = 0;
};

}  // namespace lakeload
