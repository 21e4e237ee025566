#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace lakeload {

/// The secrets that a session has read, to be kept out of what it shows. Thread-safe.
class Redactor {
 public:
  void Add(const std::string& secret);
  [[nodiscard]] bool empty() const;
  [[nodiscard]] std::string Redacted(std::string text) const;

 private:
  mutable std::mutex mutex_;
  // The longest first, as one may be part of another.
  std::vector<std::string> spellings_;
};

}  // namespace lakeload
