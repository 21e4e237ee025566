#include "formats/debezium/envelope.h"

#include <algorithm>

#include "formats/debezium/connect_value.h"

namespace lakeload {

std::string_view JsonMembers::Get(std::string_view name) const {
  const auto found = std::ranges::find_if(all, [&](const auto& member) { return member.first == name; });
  return found == all.end() || found->second == "null" ? "" : found->second;
}

std::optional<JsonMembers> EnvelopeParser::MembersOf(std::string_view object) {
  if (object.empty()) return std::nullopt;
  JsonMembers members;
  JsonCursor::Token start;
  in_.Start(object);
  const auto take = [&](std::string_view name) {
    std::string_view& json = members.all.emplace_back(name, "").second;
    json = TakeJson(in_).value_or("");
    return !json.empty();
  };
  if (!in_.Read(start) || !start.IsObject() || !in_.EachField(take) || !in_.AtEnd()) return std::nullopt;
  return members;
}

std::optional<std::string> EnvelopeParser::StringOf(std::string_view json) {
  if (json.empty()) return std::nullopt;
  JsonCursor::Token token;
  in_.Start(json);
  if (!in_.Read(token) || token.kind != kJsonString) return std::nullopt;
  return std::string(token.text);
}

Result<std::optional<Envelope>> EnvelopeParser::Parse(std::string_view text) {
  constexpr size_t kMostSchemas = 1000;
  if (schema_of_lead_ && text.starts_with(lead_) && text.ends_with('}')) {
    if (std::optional<JsonMembers> payload = MembersOf(text.substr(lead_.size(), text.size() - lead_.size() - 1)))
      return Envelope{schema_of_lead_, *std::move(payload)};
  }
  std::optional<JsonMembers> outer = MembersOf(text);
  if (!outer) return std::nullopt;
  const auto is_wrapper = [](const auto& member) { return member.first == "schema" || member.first == "payload"; };
  if (outer->all.size() != 2 || !std::ranges::all_of(outer->all, is_wrapper))
    return Envelope{nullptr, *std::move(outer)};
  const std::string_view schema = outer->Get("schema");
  const std::string_view payload = outer->Get("payload");
  if (payload.empty()) return Envelope{.is_null = true};
  std::optional<JsonMembers> members = MembersOf(payload);
  if (!members) return Envelope{nullptr, *std::move(outer)};
  if (schema.empty()) return Envelope{nullptr, *std::move(members)};
  auto known = schemas_.find(schema);
  if (known == schemas_.end()) {
    auto parsed = std::make_shared<const ConnectField>(TRY(ParseConnectSchema(schema)));
    if (schemas_.size() == kMostSchemas) schemas_.clear();
    known = schemas_.emplace(schema, std::move(parsed)).first;
  }
  if (schema.begin() < payload.begin()) {
    lead_.assign(text.begin(), payload.begin());
    schema_of_lead_ = known->second;
  }
  return Envelope{known->second, *std::move(members)};
}

}  // namespace lakeload
