#include "sources/http/options.h"

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "formats/options.h"
#include "lakeload/quoting.h"
#include "plan/reader_call.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";

std::string KeyOf(std::string_view name) { return ReplaceAll(ToLower(name), "_", ""); }

// These would take a request to another host or path, make it more than a read, or stand beside the credentials.
bool IsReservedHeader(std::string_view name) {
  const std::string lower = ReplaceAll(ToLower(name), "_", "-");
  return lower.contains("forwarded") || lower.contains("method") || lower.contains("authorization") ||
         lower.starts_with("x-original-") ||
         std::ranges::contains(
             Split("host x-host x-rewrite-url connection upgrade content-length transfer-encoding range", ' '), lower);
}

}  // namespace

Status ApiOptions::Add(std::string_view name, const std::string& value) {
  const size_t dot = name.find('.');
  const std::string group = dot == std::string_view::npos ? "" : KeyOf(name.substr(0, dot));
  const std::string_view member = name.substr(dot + 1);
  if (group == "parameters") {
    if (std::ranges::contains(parameters_, member, &NamedTexts::value_type::first))
      return Fail(kInvalid, "The parameter {} is given twice. To send it twice, write it in the path.", Quoted(member));
    parameters_.emplace_back(member, value);
  } else if (group == "headers") {
    if (!IsHeaderName(member) || !IsHeaderValue(value))
      return Fail(kInvalid, "A header's name is one word, and its value has no line break or control character.");
    if (IsReservedHeader(member))
      return Fail(kInvalid, "The header {} is the connection's to set. Leave it out.", member);
    headers_.emplace_back(member, value);
  } else if (!values_.emplace(KeyOf(name), value).second) {
    return Fail(kInvalid, "The option {} is given twice.", QuoteName(name));
  }
  return {};
}

void ApiOptions::Remove(std::string_view name) { values_.erase(KeyOf(name)); }

Status ApiOptions::AllowOnly(std::string_view names) const {
  const std::string all = Format("{} retries timeout pollInterval", names);
  std::vector<std::string> known;
  for (const std::string_view name : Split(all, ' ')) known.emplace_back(name);
  auto given = std::ranges::to<std::vector<std::string>>(std::views::keys(values_));
  if (!parameters_.empty()) given.emplace_back("parameters.<name>");
  if (!headers_.empty()) given.emplace_back("headers.<name>");
  for (const std::string& key : given) {
    if (std::ranges::contains(known, key, KeyOf)) continue;
    return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "There is no option {}.{} This type of connection is read with {}.",
                QuoteName(key), Suggestion(key, known), Join(known, ", "));
  }
  return {};
}

std::optional<std::string> ApiOptions::Text(std::string_view name) const {
  const auto found = values_.find(KeyOf(name));
  return found == values_.end() ? std::nullopt : std::optional(found->second);
}

Result<bool> ApiOptions::Flag(std::string_view name, bool otherwise) const {
  const std::optional<std::string> text = Text(name);
  return text ? ParseFlag(name, *text) : otherwise;
}

Result<int64_t> ApiOptions::Count(std::string_view name, int64_t otherwise) const {
  const std::optional<std::string> text = Text(name);
  if (const std::optional<int64_t> count = text ? ParseCount(*text) : otherwise) return *count;
  return Fail(kInvalid, "{} must be a whole number, of 0 or more.", name);
}

Result<int64_t> ApiOptions::Duration(std::string_view name, int64_t otherwise) const {
  constexpr int64_t kCenturyMicros = 3'155'760'000'000'000;
  const std::optional<std::string> text = Text(name);
  const std::optional<int64_t> micros = text ? (text == "0" ? 0 : ParseDuration(*text)) : otherwise;
  if (micros && *micros >= 0 && *micros <= kCenturyMicros) return *micros;
  return Fail(kInvalid, "{} must be a length of time, such as '10 minutes'.", name);
}

Result<std::vector<std::string>> ApiOptions::Keys() const {
  const std::optional<std::string> list = Text("primaryKeys");
  return list ? ParseNames(*list) : std::vector<std::string>();
}

std::string ApiOptions::ToCall(std::string_view connection) const {
  std::string call = "read_api(" + QuoteString(connection);
  const auto add = [&](std::string_view prefix, const auto& options) {
    for (const auto& [name, value] : options)
      call += Format(", {} => {}", InBackticks(Format("{}{}", prefix, name)), QuoteString(value));
  };
  add("", values_);
  add("parameters.", parameters_);
  add("headers.", headers_);
  return call + ")";
}

}  // namespace lakeload
