#include "catalog/redactor.h"

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace lakeload {

void Redactor::Add(const std::string& secret) {
  std::string json;
  AppendJsonString(secret, json);
  // Also line by line, and as JSON, SQL and Python spell it.
  std::vector<std::string> spellings = {secret, json.substr(1, json.size() - 2), ReplaceAll(secret, "'", "''"),
                                        ReplaceAll(ReplaceAll(secret, "\\", "\\\\"), "'", "\\'")};
  for (const std::string_view line : Split(secret, '\n')) spellings.emplace_back(Trim(line));
  const std::scoped_lock lock(mutex_);
  for (std::string& spelling : spellings) {
    if (!spelling.empty() && !std::ranges::contains(spellings_, spelling)) spellings_.push_back(std::move(spelling));
  }
  std::ranges::sort(spellings_, std::greater(), &std::string::size);
}

bool Redactor::empty() const {
  const std::scoped_lock lock(mutex_);
  return spellings_.empty();
}

std::string Redactor::Redacted(std::string text) const {
  const std::scoped_lock lock(mutex_);
  for (const std::string& spelling : spellings_) text = ReplaceAll(text, spelling, "[REDACTED]");
  return text;
}

}  // namespace lakeload
