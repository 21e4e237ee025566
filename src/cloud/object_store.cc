#include "cloud/object_store.h"

#include "base/random.h"
#include "base/text.h"

namespace lakeload {
namespace {

ErrorClass ClassOf(int status, std::string_view code) {
  if (code == "NoSuchBucket" || code == "ContainerNotFound") return kNoSuchBucket;
  if (code == "BlobAlreadyExists" || status == 412) return kConditionFailed;
  if (code == "InvalidObjectState" || code == "BlobArchived" || code == "BlobBeingRehydrated") return kArchived;
  if (status == 501) return kNotImplemented;
  if (status == 404) return kPathNotFound;
  if (status == 401 || status == 403 || code == "ExpiredToken" || code == "InvalidToken") return kAccessDenied;
  // S3 can fail after it has sent 200, and reports two conditional puts that race as a conflict.
  const bool passes = status < 300 || status == 408 || status == 429 || status >= 500 || code == "BadDigest" ||
                      code == "RequestTimeout" || code == "ConditionalRequestConflict";
  return passes ? kUnavailable : "IO_ERROR";
}

}  // namespace

Failure ServiceFailure(int status, std::string_view code, std::string_view message) {
  const std::string_view line = Trim(message.substr(0, message.find('\n')));
  if (status <= 0) return Fail(kUnavailable, "no reply ({})", line);
  return Fail(ClassOf(status, code), "HTTP {}{}{}{}{}", status, code.empty() ? "" : " ", code, line.empty() ? "" : ": ",
              line);
}

bool PauseForRetry(Clock& clock, int attempts) {
  constexpr int kMostAttempts = 9;
  constexpr int64_t kFirstPauseMicros = 25'000;
  if (attempts >= kMostAttempts) return false;
  // Between half and all of it, so that throttled requests do not return together.
  const int64_t half = kFirstPauseMicros << (attempts - 1);
  clock.SleepMicros(half + static_cast<int64_t>(RandomBits() % static_cast<uint64_t>(half)));
  return true;
}

}  // namespace lakeload
