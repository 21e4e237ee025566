#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "sources/files/executors/fields.h"
#include "sources/files/task.h"

// Plain data as bytes, between processes of one version. Nothing is stored in this form.

namespace lakeload {

template <typename T>
concept WireNumber = std::is_integral_v<T> || std::is_enum_v<T>;

/// A struct's Value is of the struct's `type`, and so travels after the other fields.
template <typename Codec, typename T>
void TransferFields(Codec& codec, T& object) {
  const auto plain = [&]<typename F>(F& field) {
    if constexpr (!std::is_same_v<const F, const Value>) codec(field);
  };
  const auto typed = [&]<typename F>(F& field, const auto& owner) {
    if constexpr (std::is_same_v<const F, const Value>) codec(field, owner.type);
  };
  if constexpr (std::is_same_v<const T, const SourceSchema>) {
    // Its tasks point at the coordinator's files.
    auto& [columns, depth, has_broken_record, may_gain_columns, may_change_types, aliases, tasks] = object;
    codec.Each(columns, depth, has_broken_record, may_gain_columns, may_change_types, aliases);
  } else if constexpr (std::is_same_v<const T, const TaskResult>) {
    // Only VALIDATE has a preview, and it runs in the coordinator.
    auto& [slices, output, bad_records, preview, error, interrupted] = object;
    codec.Each(slices, output, bad_records, error, interrupted);
  } else {
    std::apply(
        [&](auto&... fields) {
          (plain(fields), ...);
          (typed(fields, object), ...);
        },
        FieldsOf(object));
  }
}

class WireWriter {
 public:
  std::string Finish() { return std::move(bytes_); }

  void Each(const auto&... items) { ((*this)(items), ...); }

  void operator()(std::string_view text);
  void operator()(const std::string& text) { (*this)(std::string_view(text)); }
  void operator()(const DataType& type);
  void operator()(const Value& value, const DataType& type);
  void operator()(const TimeZone& zone) { (*this)(zone.name()); }
  void operator()(const DatetimePattern& pattern) { (*this)(pattern.text()); }
  void operator()(const SqlSource& source) { (*this)(source.text()); }
  void operator()(WireNumber auto number) { Number(static_cast<uint64_t>(number)); }
  template <typename T>
  void operator()(const std::optional<T>& item) {
    (*this)(item.has_value());
    if (item) (*this)(*item);
  }
  template <typename T>
  void operator()(const std::shared_ptr<const T>& item) {
    (*this)(item != nullptr);
    if (item) (*this)(*item);
  }
  template <typename T>
  void operator()(const std::vector<T>& items) {
    Number(items.size());
    for (const T& item : items) (*this)(item);
  }
  template <typename K, typename V>
  void operator()(const std::map<K, V>& items) {
    Number(items.size());
    for (const auto& item : items) (*this)(item);
  }
  template <typename A, typename B>
  void operator()(const std::pair<A, B>& pair) {
    Each(pair.first, pair.second);
  }
  template <typename... T>
  void operator()(const std::variant<T...>& choice) {
    Number(choice.index());
    std::visit(*this, choice);
  }
  template <typename T>
    requires std::is_aggregate_v<T>
  void operator()(const T& object) {
    TransferFields(*this, object);
  }

 private:
  void Number(uint64_t number);

  std::string bytes_;
};

/// Reads into objects that are as constructed. After a fault it reads zeros, and Finish fails.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  Status Finish();

  void Each(auto&... items) { ((*this)(items), ...); }
  template <typename T>
  T Read() {
    T item{};
    (*this)(item);
    return item;
  }

  void operator()(std::string& text);
  void operator()(DataType& type);
  void operator()(Value& value, const DataType& type);
  void operator()(TimeZone& zone) { Take(TimeZone::Named(Read<std::string>()), zone); }
  void operator()(DatetimePattern& pattern) { Take(DatetimePattern::Compile(Read<std::string>()), pattern); }
  void operator()(SqlSource& source) { source = SqlSource(Read<std::string>()); }
  template <WireNumber T>
  void operator()(T& number) {
    number = static_cast<T>(Number());
  }
  template <typename T>
  void operator()(std::optional<T>& item) {
    item = Read<bool>() ? std::optional(Read<T>()) : std::nullopt;
  }
  template <typename T>
  void operator()(std::shared_ptr<const T>& item) {
    if (Read<bool>()) item = std::make_shared<const T>(Read<T>());
  }
  template <typename T>
  void operator()(std::vector<T>& items) {
    items.resize(Count());
    for (T& item : items) (*this)(item);
  }
  template <typename K, typename V>
  void operator()(std::map<K, V>& items) {
    for (size_t left = Count(); left > 0; --left) items.insert(Read<std::pair<K, V>>());
  }
  template <typename A, typename B>
  void operator()(std::pair<A, B>& pair) {
    Each(pair.first, pair.second);
  }
  template <typename... T>
  void operator()(std::variant<T...>& choice) {
    const uint64_t wanted = Number();
    if (wanted >= sizeof...(T)) Break();
    uint64_t index = 0;
    ((index++ == wanted ? void(choice = Read<T>()) : void()), ...);
  }
  template <typename T>
    requires std::is_aggregate_v<T>
  void operator()(T& object) {
    TransferFields(*this, object);
  }

 private:
  uint64_t Number();
  /// Of items that take a byte or more each.
  size_t Count();
  void Break(Error error = {"EXECUTOR_PROTOCOL_ERROR", "The driver and an executor do not understand each other."});
  template <typename T>
  void Take(Result<T> made, T& into) {
    if (!made) return Break(std::move(made).error());
    into = *std::move(made);
  }

  std::string_view rest_;
  std::optional<Error> fault_;
};

}  // namespace lakeload
