#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace lakeload {

/// Kafka's limit for topics. librdkafka has none, and would send a far longer name as a malformed request.
inline constexpr size_t kLongestKafkaName = 249;

/// Options of Kafka's Java client, in lower case and with `kafka.` before them.
using KafkaProperties = std::map<std::string, std::string>;

struct KafkaSettings {
  /// librdkafka's properties. They hold secrets.
  std::map<std::string, std::string> properties;
  /// How long servers that have never answered are waited for, and those that have.
  int64_t connect_millis = 10'000;
  int64_t outage_millis = 120'000;
  bool fails_on_data_loss = true;

  [[nodiscard]] const std::string& servers() const { return properties.at("bootstrap.servers"); }
};

std::vector<std::string> KafkaPropertyNames();

/// Whether a known property has a say in where a login goes, or in how it is protected.
bool IsAboutAccess(std::string_view name);
/// Fails for a property that is unknown or cannot work. No error here shows a value.
Status CheckKafkaProperty(std::string_view name);

/// Only known properties reach librdkafka, and none with which it would run a command, load code or open a file.
Result<KafkaSettings> TranslateKafkaProperties(const KafkaProperties& given,
                                               const std::function<Result<std::string>(const std::string&)>& read_file);

}  // namespace lakeload
