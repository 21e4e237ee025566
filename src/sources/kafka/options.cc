#include "sources/kafka/options.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/gate.h"
#include "formats/options.h"
#include "plan/functions/java_regex.h"
#include "plan/reader_call.h"
#include "sources/short_duration.h"
#include "storage/path.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";

// From minPartitions on, they are about Spark's tasks, retries and groups, and change nothing here.
constexpr std::string_view kOptionNames =
    "connection bootstrapServers subscribe subscribePattern assign startingOffsets startingTimestamp "
    "startingOffsetsByTimestamp startingOffsetsByTimestampStrategy endingOffsets endingTimestamp "
    "endingOffsetsByTimestamp failOnDataLoss includeHeaders maxOffsetsPerTrigger minOffsetsPerTrigger maxTriggerDelay "
    "changeFormat sourceTable unavailableValues schemaHints timeZone mode "
    "kafkaConsumer.pollTimeoutMs minPartitions maxRecordsPerPartition fetchOffset.numRetries "
    "fetchOffset.retryIntervalMs groupIdPrefix";

std::string KeyOf(std::string_view name) {
  const std::string key = ToLower(name);
  return key == "bootstrapservers" ? "kafka.bootstrap.servers" : key == "databricks.connection" ? "connection" : key;
}

bool IsProperty(std::string_view key) { return key.starts_with("kafka."); }

Status CheckKnown(std::string_view name) {
  const std::string key = KeyOf(name);
  if (IsProperty(key)) return CheckKafkaProperty(key);
  std::vector<std::string> known = KafkaPropertyNames();
  for (const std::string_view option : Split(kOptionNames, ' ')) {
    if (EqualsIgnoreCase(option, key)) return {};
    known.emplace_back(option);
  }
  return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no option of read_kafka.{}", Quoted(name),
              Suggestion(CheckKafkaProperty("kafka." + key) ? "kafka." + key : name, known));
}

Result<int64_t> ParseNumber(std::string_view text, int64_t least) {
  const std::optional<int64_t> number = ParseCount(Trim(text));
  if (number && *number >= least) return *number;
  return Fail(kInvalid, "{} is not a whole number of at least {}.", Quoted(text), least);
}

Result<std::set<std::string>> ParseTopics(std::string_view text) {
  std::set<std::string> topics;
  for (const std::string_view topic : Split(text, ',')) topics.emplace(Trim(topic));
  topics.erase("");
  if (topics.empty()) return Fail(kInvalid, "It names no topic.");
  return topics;
}

class CallBinder {
 public:
  CallBinder(const PlanContext& context, const SqlSource& source, const Expr& call, bool streams)
      : context_(context), source_(source), syntax_(call), streams_(streams) {}

  Result<KafkaCall> Bind() {
    TRY(ReadArguments());
    const KafkaProperties properties = TRY(PermittedProperties());
    call_.settings = TRY(source_.At(
        syntax_.span, TranslateKafkaProperties(properties, [&](const std::string& path) { return ReadFile(path); })));
    TRY(SetSubscription());
    call_.start = TRY(BoundOf("starting", streams_ ? kLatestOffset : kEarliestOffset));
    call_.end = TRY(BoundOf("ending", kLatestOffset));
    TRY(CheckBounds());
    TRY(SetReading());
    const auto flag = [](std::string_view text) -> Result<bool> {
      const Result<bool> parsed = ParseFlag("", text);
      return parsed ? parsed : Fail(kInvalid, "It is true or false.");
    };
    const auto positive = [](std::string_view text) { return ParseNumber(text, 1); };
    TRY(Set("failOnDataLoss", call_.settings.fails_on_data_loss, flag));
    TRY(Set("includeHeaders", call_.includes_headers, flag));
    TRY(Set("kafkaConsumer.pollTimeoutMs", call_.settings.outage_millis, positive));
    call_.settings.outage_millis = std::min<int64_t>(call_.settings.outage_millis, INT32_MAX);
    TRY(Set("maxOffsetsPerTrigger", call_.most_offsets, positive));
    TRY(Set("minOffsetsPerTrigger", call_.least_offsets, positive));
    TRY(Set("maxTriggerDelay", call_.most_delay_micros, ParseShortDuration));
    TRY(Set("startingOffsetsByTimestampStrategy", call_.starts_late_at_end, [](std::string_view text) -> Result<bool> {
      if (EqualsIgnoreCase(text, "latest") || EqualsIgnoreCase(text, "error")) return EqualsIgnoreCase(text, "latest");
      return Fail(kInvalid, "It is error or latest.");
    }));
    return std::move(call_);
  }

 private:
  Status ReadArguments() {
    constexpr ReaderSignature kSignature{"read_kafka(option => value, ...)", /*has_subject=*/false};
    const ReaderArguments arguments = TRY(kSignature.Bind(context_, source_, syntax_));
    for (const auto& [name, value] : arguments.options) {
      TRY(source_.At(name.span, CheckKnown(name.text)));
      if (!given_.emplace(KeyOf(name.text), value).second)
        return source_.FailAt(name.span, kInvalid, "The option {} is given twice.", name.text);
    }
    return {};
  }

  [[nodiscard]] const StringLiteral* Find(std::string_view name) const {
    const auto found = given_.find(KeyOf(name));
    return found == given_.end() ? nullptr : &found->second;
  }

  template <typename Target, typename Parse>
  Status Set(std::string_view name, Target& target, Parse parse) const {
    const StringLiteral* value = Find(name);
    if (value == nullptr) return {};
    auto parsed = parse(value->text);
    if (!parsed)
      return source_.FailAt(value->span, kInvalid, "The option {} is wrong. {}", name, parsed.error().message);
    target = *std::move(parsed);
    return {};
  }

  [[nodiscard]] Result<KafkaProperties> PropertiesOfConnection(const std::string& name) {
    const Connection connection = TRY(context_.resolver.ResolveConnection(name));
    if (connection.type != "kafka")
      return Fail(kInvalid, "The connection {} is of the type {}, not kafka.", QuoteName(name), connection.type);
    may_read_files_ = connection.is_trusted;
    KafkaProperties properties;
    for (const auto& [option, value] : connection.options) {
      TRY(CheckKnown(option));
      if (!IsProperty(KeyOf(option)))
        return Fail(kInvalid, "The option {} belongs in read_kafka, not in the connection {}.", option,
                    QuoteName(name));
      properties[KeyOf(option)] = value;
    }
    return properties;
  }

  [[nodiscard]] Result<KafkaProperties> PermittedProperties() {
    const StringLiteral* connection = Find("connection");
    KafkaProperties properties;
    if (connection != nullptr) {
      properties = TRY(source_.At(connection->span, PropertiesOfConnection(connection->text)));
    } else {
      TRY(source_.At(syntax_.span, context_.resolver.RequireAdministrator("name Kafka's servers; use a connection")));
    }
    for (const auto& [key, value] : given_) {
      if (!IsProperty(key)) continue;
      if (connection != nullptr && (IsAboutAccess(key) || properties.contains(key)))
        return source_.FailAt(value.span, kInvalid, "{} is for the connection to say. Leave it out.", key);
      properties[key] = value.text;
    }
    return properties;
  }

  [[nodiscard]] Result<std::string> ReadFile(const std::string& path) const {
    if (!may_read_files_) {
      return Fail(
          kPermissionDenied,
          "Only a connection that an administrator made may name files. Give the PEM text in "
          "kafka.ssl.truststore.certificates, kafka.ssl.keystore.key and kafka.ssl.keystore.certificate.chain.");
    }
    // An administrator chose the file, so whoever uses the connection needs no right to it.
    const std::string file = TRY(context_.resolver.ResolvePath(path, Use::kNone)).path;
    if (!IsUrl(file)) return ReadWholeFile(LocalStorage(), file);
    return ReadWholeFile(context_.env.storage, TRY(context_.resolver.ResolvePath(path)).path);
  }

  Status SetReading() {
    ReadOptions& reading = call_.reading;
    reading.text.zone = context_.session.zone;
    for (const std::string_view name :
         Split("changeFormat sourceTable unavailableValues schemaHints timeZone mode", ' ')) {
      const StringLiteral* value = Find(name);
      if (value == nullptr) continue;
      TRY(source_.At(value->span, SetReadOption(reading, name, value->text)));
      if (!reading.changes.is_debezium)
        return source_.FailAt(value->span, kInvalid, "The option {} needs changeFormat 'debezium'.", name);
      if (reading.faults.mode == ParserMode::kPermissive)
        return source_.FailAt(value->span, kInvalid, "The mode of read_kafka is FAILFAST or DROPMALFORMED.");
    }
    return {};
  }

  Status SetSubscription() {
    const auto is_given = [&](std::string_view name) { return Find(name) != nullptr; };
    if (std::ranges::count_if(Split("subscribe subscribePattern assign", ' '), is_given) != 1)
      return source_.FailAt(syntax_.span, kInvalid, "Give one of subscribe, subscribePattern and assign.");
    KafkaSubscription& subscription = call_.subscription;
    TRY(Set("subscribe", subscription.topics, ParseTopics));
    TRY(Set("assign", subscription.assigned, ParseAssignment));
    for (const TopicPartition& partition : subscription.assigned) subscription.topics.insert(partition.topic);
    for (const std::string& topic : subscription.topics) {
      const auto is_legal = [](char c) { return IsAsciiLetter(c) || IsDigit(c) || c == '.' || c == '_' || c == '-'; };
      if (topic.empty() || topic.size() > kLongestKafkaName || !std::ranges::all_of(topic, is_legal))
        return source_.FailAt(syntax_.span, kInvalid, "{} cannot be the name of a topic.", Quoted(topic));
    }
    return Set("subscribePattern", subscription.pattern, [](std::string_view text) -> Result<std::string> {
      TRY(JavaRegex::Compile(Trim(text)));
      return Format("^(?:{})$", Trim(text));
    });
  }

  // Of several options, the one that Spark prefers holds.
  [[nodiscard]] Result<KafkaBound> BoundOf(const std::string& side, int64_t usual) const {
    KafkaBound bound{.option = side + "Timestamp", .is_time = true, .for_all = usual};
    if (Find(bound.option) != nullptr) {
      TRY(Set(bound.option, bound.for_all, [](std::string_view text) { return ParseNumber(text, 0); }));
      return bound;
    }
    bound.is_time = Find(side + "OffsetsByTimestamp") != nullptr;
    bound.option = side + (bound.is_time ? "OffsetsByTimestamp" : "Offsets");
    const StringLiteral* value = Find(bound.option);
    const std::string word = value != nullptr && !bound.is_time ? ToLower(Trim(value->text)) : "";
    if (word == "earliest" || word == "latest") {
      bound.for_all = word == "latest" ? kLatestOffset : kEarliestOffset;
      return bound;
    }
    TRY(Set(bound.option, bound.for_each, [&](std::string_view text) -> Result<PartitionOffsets> {
      if (bound.is_time || text.contains('{')) return ParsePartitionOffsets(text, bound.is_time ? 0 : kEarliestOffset);
      return Fail(kInvalid, "It is earliest, latest, or JSON with an offset for each partition.");
    }));
    return bound;
  }

  [[nodiscard]] Status CheckBounds() const {
    const auto refuse = [&](const KafkaBound& bound, std::string_view reason) {
      return source_.FailAt(Find(bound.option)->span, kInvalid, "The option {} is wrong. {}", bound.option, reason);
    };
    if (streams_ && Find(call_.end.option) != nullptr) return refuse(call_.end, "A stream has no end.");
    if (!streams_ && call_.start.Mentions(kLatestOffset))
      return refuse(call_.start, "Only a stream can start at the latest offset.");
    if (call_.end.Mentions(kEarliestOffset)) return refuse(call_.end, "A read cannot end at the earliest offset.");
    return {};
  }

  const PlanContext& context_;
  const SqlSource& source_;
  const Expr& syntax_;
  bool streams_;
  bool may_read_files_ = true;
  std::map<std::string, StringLiteral> given_;
  KafkaCall call_;
};

}  // namespace

Result<bool> KafkaSubscription::HasTopic(const std::string& topic) const {
  if (!pattern) return topics.contains(topic);
  JavaRegex regex = TRY(JavaRegex::Compile(*pattern));
  regex.Start(topic, 1);
  return regex.Next();
}

Result<bool> KafkaSubscription::Has(const TopicPartition& partition) const {
  return assigned.empty() ? HasTopic(partition.topic) : assigned.contains(partition);
}

bool KafkaBound::Mentions(int64_t number) const {
  return for_each ? std::ranges::contains(*for_each, number, &PartitionOffsets::value_type::second) : for_all == number;
}

Result<KafkaCall> BindKafkaCall(const PlanContext& context, const SqlSource& source, const Expr& call, bool streams) {
  return CallBinder(context, source, call, streams).Bind();
}

}  // namespace lakeload
