#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/monitor.h"
#include "storage/file_events.h"

namespace lakeload {

struct QueueMessage {
  /// The same in each delivery.
  std::string id;
  /// Of this delivery.
  std::string receipt;
  std::string body;
};

/// A queue through its vendor's SDK, which sends each request once. What is not acknowledged comes again later.
class MessageQueue {
 public:
  virtual ~MessageQueue() = default;

  /// Some of the messages. One that `may_wait` looks more thoroughly, for up to a second.
  virtual Result<std::vector<QueueMessage>> Receive(bool may_wait) = 0;
  /// For at most `most_acknowledged` messages. A receipt that has expired is no error.
  virtual Status Acknowledge(std::span<const QueueMessage> messages) = 0;
  [[nodiscard]] virtual size_t most_acknowledged() const = 0;
};

Result<std::unique_ptr<MessageQueue>> OpenSqs(const QueueSettings& settings, Clock& clock);
/// Without a connection string, the queue is in the account of `host`.
Result<std::unique_ptr<MessageQueue>> OpenAzureQueue(const QueueSettings& settings, std::string_view host);
Result<std::unique_ptr<MessageQueue>> OpenPubSub(const QueueSettings& settings);

struct Notification {
  /// New objects, as `bucket/key` or `container@account/key`.
  std::vector<std::string> objects;
  /// Objects have arrived that it does not name, as when a folder is renamed.
  bool is_incomplete = false;
};

/// Reads an event of S3, also inside SNS's envelope, of EventBridge, Event Grid or GCS. Anything else names nothing.
Notification ParseNotification(std::string_view body);

/// The events of one stream, whose canonical source is `root`. With `drains`, Take empties the queue. The monitor must
/// outlive the result.
Result<std::unique_ptr<FileEvents>> QueueFileEvents(QueueSettings settings, const std::string& root, bool drains,
                                                    Clock& clock, const Monitor& monitor);

}  // namespace lakeload
