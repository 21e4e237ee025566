#include "sources/kafka/settings.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sources/kafka/jaas.h"
#include "sources/kafka/key_store.h"
#include "types/text/quantity_text.h"

namespace lakeload {
namespace {

constexpr std::string_view kInvalid = "INVALID_OPTIONS";
constexpr std::string_view kPrefix = "kafka.";

struct Property {
  std::string_view name;
  // librdkafka's name, if the value passes as it is.
  std::string_view native;
};

constexpr auto kProperties = std::to_array<Property>({
    {"bootstrap.servers", "bootstrap.servers"},
    {"security.protocol", "security.protocol"},
    {"sasl.mechanism", "sasl.mechanism"},
    {"sasl.username", "sasl.username"},
    {"sasl.password", "sasl.password"},
    {"sasl.jaas.config"},
    {"ssl.truststore.location"},
    {"ssl.truststore.password"},
    {"ssl.truststore.certificates"},
    {"ssl.keystore.location"},
    {"ssl.keystore.password"},
    {"ssl.keystore.key"},
    {"ssl.keystore.certificate.chain"},
    {"ssl.key.password", "ssl.key.password"},
    {"ssl.endpoint.identification.algorithm"},
    {"ssl.enabled.protocols"},
    {"isolation.level", "isolation.level"},
    {"client.id", "client.id"},
    {"client.rack", "client.rack"},
    {"check.crcs", "check.crcs"},
    {"fetch.max.bytes", "fetch.max.bytes"},
    {"max.partition.fetch.bytes", "max.partition.fetch.bytes"},
    {"metadata.max.age.ms", "metadata.max.age.ms"},
    {"connections.max.idle.ms", "connections.max.idle.ms"},
    {"reconnect.backoff.ms", "reconnect.backoff.ms"},
    {"reconnect.backoff.max.ms", "reconnect.backoff.max.ms"},
    {"retry.backoff.ms", "retry.backoff.ms"},
    {"request.timeout.ms"},
    // The rest have no effect: a store's content tells its type, no group is joined, and only what is there is fetched.
    {"ssl.truststore.type"},
    {"ssl.keystore.type"},
    {"ssl.protocol"},
    {"group.id"},
    {"session.timeout.ms"},
    {"heartbeat.interval.ms"},
    {"max.poll.interval.ms"},
    {"max.poll.records"},
    {"fetch.min.bytes"},
    {"fetch.max.wait.ms"},
    {"default.api.timeout.ms"},
    {"receive.buffer.bytes"},
    {"send.buffer.bytes"},
    {"client.dns.lookup"},
});

struct Refusal {
  std::string_view part_of_name;
  std::string_view reason;
};

constexpr std::string_view kLogins = "A login is by PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or a client certificate.";
constexpr auto kRefusals = std::to_array<Refusal>({
    {"auto.offset.reset", "Use startingOffsets."},
    {"auto.commit", "Offsets commit with the rows, in the table."},
    {"deserializer", "Keys and values are BINARY: cast them in the query."},
    {"kerberos", kLogins},
    {"oauthbearer", kLogins},
    {".class", "Lakeload loads no code."},
    {"plugin.", "Lakeload loads no code."},
    {"ssl.ca.", "Use kafka.ssl.truststore.location or kafka.ssl.truststore.certificates."},
});

const Property* FindProperty(std::string_view name) {
  if (!name.starts_with(kPrefix)) return nullptr;
  const auto* found = std::ranges::find(kProperties, name.substr(kPrefix.size()), &Property::name);
  return found == kProperties.end() ? nullptr : found;
}

class Translator {
 public:
  Translator(const KafkaProperties& given, const std::function<Result<std::string>(const std::string&)>& read_file)
      : given_(given), read_file_(read_file) {}

  Result<KafkaSettings> Translate() {
    for (const auto& [name, value] : given_) {
      TRY(CheckKafkaProperty(name));
      if (!IsAboutAccess(name) && value.size() > kLongestKafkaName)
        return Fail(kInvalid, "{} may have at most {} characters.", name, kLongestKafkaName);
      if (const std::string_view native = FindProperty(name)->native; !native.empty())
        native_[std::string(native)] = value;
    }
    if (Trim(Get("bootstrap.servers")).empty())
      return Fail(kInvalid, "Name the servers: bootstrapServers => 'host:9092', or connection => 'name'.");
    if (Has("request.timeout.ms")) {
      const int64_t millis = ParseCount(Get("request.timeout.ms")).value_or(0);
      if (millis < 1 || millis > INT32_MAX)
        return Fail(kInvalid, "kafka.request.timeout.ms must be a positive number.");
      settings_.connect_millis = static_cast<int>(millis);
    }
    const std::string protocol = ToLower(Get("security.protocol"));
    TRY(SetLogin(protocol.starts_with("sasl_")));
    if (protocol.ends_with("ssl")) TRY(SetTls());
    return settings_;
  }

 private:
  [[nodiscard]] bool Has(std::string_view name) const { return given_.contains(Format("{}{}", kPrefix, name)); }
  [[nodiscard]] std::string Get(std::string_view name) const {
    return Has(name) ? given_.at(Format("{}{}", kPrefix, name)) : "";
  }

  Status SetLogin(bool uses_sasl) {
    if (!uses_sasl && (Has("sasl.jaas.config") || Has("sasl.password")))
      return Fail(kInvalid, "A login needs kafka.security.protocol to be SASL_SSL or SASL_PLAINTEXT.");
    if (!uses_sasl) return {};
    std::string& mechanism = native_["sasl.mechanism"] = ToUpper(Get("sasl.mechanism"));
    if (Has("sasl.jaas.config")) {
      JaasLogin login = TRY(ParseJaas(Get("sasl.jaas.config")));
      if (login.module != "PlainLoginModule" && login.module != "ScramLoginModule")
        return Fail(kInvalid, "kafka.sasl.jaas.config must name PlainLoginModule or ScramLoginModule. {}", kLogins);
      if (mechanism.empty() && login.module == "PlainLoginModule") mechanism = "PLAIN";
      native_["sasl.username"] = login.options["username"];
      native_["sasl.password"] = login.options["password"];
      if (EqualsIgnoreCase(login.options["tokenauth"], "true"))
        return Fail(kInvalid, "A delegation token (tokenauth) cannot be used. {}", kLogins);
    }
    if (mechanism != "PLAIN" && mechanism != "SCRAM-SHA-256" && mechanism != "SCRAM-SHA-512")
      return Fail(kInvalid, "kafka.sasl.mechanism is missing or not supported. {}", kLogins);
    if (native_["sasl.username"].empty() || native_["sasl.password"].empty())
      return Fail(kInvalid, "SASL needs kafka.sasl.jaas.config, with a username and a password.");
    return {};
  }

  // From the option that holds the text, or else from the store's file.
  Status SetPem(const std::string& native, std::string_view store, std::string_view part) {
    const std::string text = Format("ssl.{}.{}", store, part);
    const std::string file = Format("ssl.{}.location", store);
    if (Has(text) && Has(file)) return Fail(kInvalid, "Give kafka.{} or kafka.{}, not both.", text, file);
    if (!Has(text) && !Has(file)) return {};
    native_[native] =
        TRY(KeyStoreAsPem(Format("{}{}", kPrefix, Has(text) ? text : file),
                          Has(text) ? Get(text) : TRY(read_file_(Get(file))), Get(Format("ssl.{}.password", store))));
    return {};
  }

  Status SetTls() {
    TRY(SetPem("ssl.ca.pem", "truststore", "certificates"));
    TRY(SetPem("ssl.key.pem", "keystore", "key"));
    TRY(SetPem("ssl.certificate.pem", "keystore", "certificate.chain"));
    if (const std::string name = "ssl.endpoint.identification.algorithm"; Has(name))
      native_[name] = Get(name).empty() ? "none" : Get(name);
    if (Has("ssl.enabled.protocols") && !Get("ssl.enabled.protocols").contains("TLSv1.2"))
      return Fail(kInvalid, "kafka.ssl.enabled.protocols cannot rule out TLSv1.2. Do that on the server.");
    return {};
  }

  const KafkaProperties& given_;
  const std::function<Result<std::string>(const std::string&)>& read_file_;
  KafkaSettings settings_;
  std::map<std::string, std::string>& native_ = settings_.properties;
};

}  // namespace

std::vector<std::string> KafkaPropertyNames() {
  std::vector<std::string> names;
  names.reserve(kProperties.size());
  for (const Property& property : kProperties) names.push_back(Format("{}{}", kPrefix, property.name));
  return names;
}

bool IsAboutAccess(std::string_view name) {
  return std::ranges::any_of(Split("bootstrap. security. sasl. ssl.", ' '),
                             [&](std::string_view start) { return name.substr(kPrefix.size()).starts_with(start); });
}

Status CheckKafkaProperty(std::string_view name) {
  if (FindProperty(name) != nullptr) return {};
  for (const Refusal& refusal : kRefusals) {
    if (name.contains(refusal.part_of_name))
      return Fail("INVALID_OPTIONS.UNSUPPORTED_OPTION", "{} is not supported. {}", Quoted(name), refusal.reason);
  }
  return Fail("INVALID_OPTIONS.UNKNOWN_OPTION", "{} is no option of the Kafka client.{}", Quoted(name),
              Suggestion(name, KafkaPropertyNames()));
}

Result<KafkaSettings> TranslateKafkaProperties(
    const KafkaProperties& given, const std::function<Result<std::string>(const std::string&)>& read_file) {
  return Translator(given, read_file).Translate();
}

}  // namespace lakeload
