#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <string>

#include "sources/kafka/owned.h"
#include "sources/kafka/settings.h"

namespace lakeload {

using KafkaQueue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;

/// One librdkafka consumer, which joins no group and logs nothing. For one thread at a time.
class KafkaClient {
 public:
  /// What has gone wrong with its connections.
  struct Trouble {
    std::string last;
    /// Set if that was a refused login or a failed TLS handshake, which waiting does not mend.
    std::string error_class;
    bool all_servers_down = false;
  };

  /// It connects on first use.
  static Result<std::unique_ptr<KafkaClient>> Open(const KafkaSettings& settings);

  [[nodiscard]] rd_kafka_t* get() const { return handle_.get(); }
  /// Since the last call.
  Trouble TakeTrouble();

 private:
  static void OnError(rd_kafka_t* handle, int code, const char* reason, void* client);

  Trouble trouble_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
};

}  // namespace lakeload
