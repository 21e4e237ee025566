#include "sources/kafka/client.h"

#include <array>

namespace lakeload {
namespace {

std::map<std::string, std::string> PropertiesOf(const KafkaSettings& settings) {
  std::map<std::string, std::string> properties = settings.properties;
  // A server that is back is soon tried again.
  if (!properties.contains("reconnect.backoff.ms")) properties.emplace("reconnect.backoff.max.ms", "1000");
  properties.insert({
      {"client.id", "lakeload"},
      {"isolation.level", "read_committed"},
      {"check.crcs", "true"},
      {"auto.offset.reset", settings.fails_on_data_loss ? "error" : "earliest"},
      {"enable.auto.commit", "false"},
      {"auto.commit.enable", "false"},
      {"enable.auto.offset.store", "false"},
      {"enable.partition.eof", "true"},
      {"enable.metrics.push", "false"},
      {"socket.keepalive.enable", "true"},
      // A fetch that waits at the end of a partition holds up all other requests to its server.
      {"fetch.wait.max.ms", "5"},
      // These bound the memory. A larger record still arrives, alone.
      {"fetch.max.bytes", "4194304"},
      {"queued.max.messages.kbytes", "8192"},
      {"queued.min.messages", "30000"},
      {"fetch.queue.backoff.ms", "2"},
      {"receive.message.max.bytes", "2147483647"},
  });
  return properties;
}

}  // namespace

Result<std::unique_ptr<KafkaClient>> KafkaClient::Open(const KafkaSettings& settings) {
  auto client = std::make_unique<KafkaClient>();
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  std::array<char, 512> reason{};
  for (const auto& [name, value] : PropertiesOf(settings)) {
    // Only numbers and choices are checked here, so the reason quotes no secret.
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size()) != RD_KAFKA_CONF_OK)
      return Fail("INVALID_OPTIONS", "The option kafka.{} is wrong: {}", name, reason.data());
  }
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  rd_kafka_conf_set_error_cb(conf.get(), OnError);
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  client->handle_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), reason.data(), reason.size()));
  if (!client->handle_) return Fail("INVALID_OPTIONS", "The Kafka client refuses its options: {}", reason.data());
  // The handle owns it now.
  std::ignore = conf.release();
  return client;
}

void KafkaClient::OnError(rd_kafka_t* /*handle*/, int code, const char* reason, void* client) {
  Trouble& trouble = static_cast<KafkaClient*>(client)->trouble_;
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
    trouble.all_servers_down = true;
  } else if (trouble.error_class.empty()) {
    trouble.last = reason;
    if (code == RD_KAFKA_RESP_ERR__AUTHENTICATION) trouble.error_class = "KAFKA_AUTHENTICATION_FAILED";
    // With TLS 1.3 a server refuses a certificate after the handshake.
    if (code == RD_KAFKA_RESP_ERR__SSL || trouble.last.contains("SSL alert")) trouble.error_class = "KAFKA_TLS_FAILED";
  }
}

KafkaClient::Trouble KafkaClient::TakeTrouble() {
  rd_kafka_poll(get(), 0);
  return std::exchange(trouble_, {});
}

}  // namespace lakeload
