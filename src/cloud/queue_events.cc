#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "cloud/object_store.h"
#include "cloud/queue.h"
#include "storage/path.h"

namespace lakeload {
namespace {

// SQS lets 120,000 messages be received and not acknowledged.
constexpr size_t kMostHeld = 100'000;
// So that a queue that never runs dry does not keep a stream from loading.
constexpr size_t kMostInOneTake = 1000;
constexpr int64_t kLeastPollMicros = 500'000;

class QueueEvents final : public FileEvents {
 public:
  QueueEvents(QueueSettings settings, bool drains, Clock& clock, const Monitor& monitor)
      : settings_(std::move(settings)), drains_(drains), clock_(clock), monitor_(monitor) {}

  Status Open(std::string_view azure_host) {
    const auto open = [&] {
      if (!settings_.queue_url.empty()) return OpenSqs(settings_, clock_);
      return settings_.queue_name.empty() ? OpenPubSub(settings_) : OpenAzureQueue(settings_, azure_host);
    };
    queue_ = TRY(Call("open", open));
    return {};
  }

  Status Watch(const std::string&) override { return {}; }

  Result<Arrivals> Take() override {
    const bool has_waited = std::exchange(has_waited_, false);
    const size_t before = held_.size();
    bool has_more = !has_waited || !arrivals_.paths.empty();
    while (has_more && (drains_ || held_.size() - before < kMostInOneTake))
      has_more = TRY(Receive(drains_ || (!has_waited && held_.size() == before)));
    return std::exchange(arrivals_, {});
  }

  Status Wait(int64_t /*micros*/) override {
    const int64_t next = clock_.NowMicros() + kLeastPollMicros;
    has_waited_ = true;
    if (!TRY(Receive(/*may_wait=*/true)))
      clock_.SleepMicros(std::clamp<int64_t>(next - clock_.NowMicros(), 0, kLeastPollMicros));
    return {};
  }

  Status Acknowledge(const std::function<bool(const std::string&)>& is_owed) override {
    std::vector<QueueMessage> done;
    std::erase_if(held_, [&](const auto& message) {
      if (std::ranges::any_of(message.second.paths, is_owed)) return false;
      done.push_back({message.first, message.second.receipt});
      return true;
    });
    for (const auto part : done | std::views::chunk(queue_->most_acknowledged()))
      TRY(Call("delete messages from", [&] { return queue_->Acknowledge(part); }));
    return {};
  }

 private:
  struct Held {
    std::string receipt;
    std::vector<std::string> paths;
  };

  template <typename Send>
  auto Call(std::string_view action, Send send) -> decltype(send()) {
    auto result = WithRetries(clock_, [&]() -> decltype(send()) {
      TRY(monitor_.CheckCancelled());
      return Catching("IO_ERROR", "its library failed", send);
    });
    if (result || result.error().kind == ErrorKind::kCancelled) return result;
    std::string message = Format("Cannot {} the queue {}{}{}: {}", action, settings_.queue_url, settings_.queue_name,
                                 settings_.subscription, result.error().message);
    for (const std::string* secret : {&settings_.aws_access_key, &settings_.aws_secret_key, &settings_.role_external_id,
                                      &settings_.connection_string, &settings_.client_secret, &settings_.private_key,
                                      &settings_.aws_session_token, &settings_.azure_sas_token, &settings_.gcp_key}) {
      if (!secret->empty()) message = ReplaceAll(message, *secret, "***");
    }
    return Fail(FailedWith(result, ErrorKind::kPathNotFound) ? "CLOUD_QUEUE_NOT_FOUND" : ErrorClass(result.error()),
                "{}", CloudAccess().Scrubbed(message));
  }

  // Whether any message was new.
  Result<bool> Receive(bool may_wait) {
    const size_t before = held_.size();
    if (before >= kMostHeld) return false;
    for (QueueMessage& message : TRY(Call("read", [&] { return queue_->Receive(may_wait); }))) {
      const Notification notification = ParseNotification(message.body);
      Held& held = held_[message.id] = {std::move(message.receipt)};
      for (const std::string& object : notification.objects) {
        if (std::optional<std::string> path = PathOf(object)) held.paths.push_back(*std::move(path));
      }
      arrivals_.paths.append_range(held.paths);
      arrivals_.is_incomplete |= notification.is_incomplete;
    }
    return held_.size() > before;
  }

  // By the longest prefix.
  [[nodiscard]] std::optional<std::string> PathOf(const std::string& object) const {
    for (const auto& [prefix, folder] : settings_.path_rewrites | std::views::reverse) {
      if (IsWithin(object, prefix)) return JoinPath(folder, RelativePath(object, prefix));
    }
    return std::nullopt;
  }

  QueueSettings settings_;
  bool drains_;
  Clock& clock_;
  const Monitor& monitor_;
  std::unique_ptr<MessageQueue> queue_;
  // By id.
  std::map<std::string, Held> held_;
  Arrivals arrivals_;
  bool has_waited_ = false;
};

}  // namespace

Result<std::unique_ptr<FileEvents>> QueueFileEvents(QueueSettings settings, const std::string& root, bool drains,
                                                    Clock& clock, const Monitor& monitor) {
  const CloudUrl url = IsUrl(root) ? CloudUrl::Of(root) : CloudUrl();
  Cloud cloud = settings.queue_name.empty() ? Cloud::kGoogle : Cloud::kAzure;
  if (!settings.queue_url.empty()) cloud = Cloud::kAws;
  if (IsUrl(root) && url.cloud == cloud) {
    const std::string account = url.host.empty() ? "" : Format("@{}", url.host.substr(0, url.host.find('.')));
    settings.path_rewrites.emplace(std::string(url.bucket) + account, url.bucket_url);
  } else if (settings.path_rewrites.empty()) {
    return Fail(
        "INVALID_OPTIONS.INVALID_VALUE",
        "No event of this queue can name a file in {}. S3 takes queueUrl, Azure queueName and GCS subscription; "
        "for a bucket that is mounted, give pathRewrites.",
        root);
  }
  auto events = std::make_unique<QueueEvents>(std::move(settings), drains, clock, monitor);
  TRY(events->Open(url.host));
  return events;
}

}  // namespace lakeload
