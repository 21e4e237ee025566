#include "server.h"

#include <pthread.h>
#include <strings.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>

#include "console_assets.h"
#include "files_api.h"
#include "schedules.h"
#include "statement_api.h"

namespace lakeload {
namespace {

constexpr int kMostRequestsEach = 128;
constexpr size_t kStackBytes = 8 << 20;

std::optional<HttpReply> PublicPage(const HttpRequest& request) {
  if (request.method != "GET" && request.method != "HEAD") return std::nullopt;
  if (request.path == "/health") return JsonReply({{"status", "ok"}});
  // Clients ask for this before they send a token, and warn if it is missing.
  if (request.path == "/.well-known/databricks-config") return JsonReply(Json::object());
  const std::span<const ConsoleAsset> assets = ConsoleAssets();
  const std::string path = request.path == "/" ? "/index.html" : request.path;
  const auto asset = std::ranges::find(assets, std::string_view(path), &ConsoleAsset::path);
  if (asset == assets.end()) return std::nullopt;
  return HttpReply{.content_type = std::string(asset->content_type), .body = std::string(asset->bytes)};
}

// Finds out who asks, and which API answers. Thread-safe.
class Router {
 public:
  Router(std::string warehouse, Session administrator, Statements& statements, Records& records, bool has_tls)
      : warehouse_(std::move(warehouse)),
        administrator_(std::move(administrator)),
        statement_api_(statements, has_tls),
        records_(records) {}

  HttpReply Answer(const HttpRequest& request) {
    Result<HttpReply> outcome;
    try {
      outcome = Admit(request);
    } catch (const std::exception& thrown) {
      outcome = std::unexpected(Error{"INTERNAL_ERROR", thrown.what()});
    }
    HttpReply reply = outcome ? *std::move(outcome) : ErrorReply(outcome.error());
    if (reply.status == 500) records_.Tell("A request failed: " + reply.body);
    records_.Count("http_requests_total", 1, "status=\"" + std::to_string(reply.status) + "\"");
    return reply;
  }

 private:
  Result<std::string> Authenticate(const HttpRequest& request) {
    constexpr std::string_view kScheme = "Bearer ";
    const std::string credential = request.header("Authorization");
    if (strncasecmp(credential.c_str(), kScheme.data(), kScheme.size()) == 0) {
      const std::scoped_lock lock(administrator_mutex_);
      const Result<std::optional<std::string>> principal =
          administrator_.Authenticate(credential.substr(kScheme.size()));
      if (principal && *principal) return **principal;
      if (!principal) {
        records_.Tell(principal.error().ToString());
        return std::unexpected(Error{"TEMPORARILY_UNAVAILABLE", "Tokens cannot be checked now."});
      }
    }
    records_.Audit({.peer = request.peer, .action = "authenticate", .outcome = "UNAUTHENTICATED"});
    return std::unexpected(Error{"UNAUTHENTICATED",
                                 "The token is missing, unknown, expired or revoked. An "
                                 "administrator makes one with `lakeload token create`."});
  }

  Result<HttpReply> Admit(const HttpRequest& request) {
    if (std::optional<HttpReply> page = PublicPage(request)) return *std::move(page);
    if (request.method == "GET" && request.path.starts_with(kLinksPath)) return statement_api_.FollowLink(request);
    const Result<std::string> principal = Authenticate(request);
    if (!principal) return std::unexpected(principal.error());
    std::shared_ptr<void> place = TakePlace(*principal);
    if (!place)
      return std::unexpected(
          Error{"REQUEST_LIMIT_EXCEEDED", "You have too many requests under way. Try again shortly."});
    request.trust();
    Result<HttpReply> reply = Route(request, *principal);
    if (reply)
      reply->held = std::make_shared<std::pair<std::shared_ptr<void>, std::shared_ptr<void>>>(reply->held, place);
    return reply;
  }

  // Counts as one of the principal's requests while it lives. Null if there are too many.
  std::shared_ptr<void> TakePlace(const std::string& principal) {
    const std::scoped_lock lock(requests_mutex_);
    int& requests = requests_[principal];
    if (requests >= kMostRequestsEach) return nullptr;
    ++requests;
    return {&requests, [this](int* count) {
              const std::scoped_lock again(requests_mutex_);
              --*count;
            }};
  }

  Result<HttpReply> Route(const HttpRequest& request, const std::string& principal) {
    const std::string& path = request.path;
    if (path.starts_with(kStatementsPath)) return statement_api_.Answer(request, principal);
    if (path.starts_with(kFilesPath) || path.starts_with(kDirectoriesPath))
      return AnswerFilesRequest(request, {.warehouse = warehouse_, .principal = principal}, records_);
    if (request.method != "GET") return std::unexpected(NoSuchEndpoint());
    if (path == "/metrics") return HttpReply{.content_type = "text/plain; version=0.0.4", .body = records_.Metrics()};
    if (path == "/api/2.0/preview/scim/v2/Me")
      return JsonReply({{"id", principal}, {"userName", principal}, {"displayName", principal}, {"active", true}});
    const Json warehouse = {{"id", "lakeload"}, {"name", "Lakeload"}, {"state", "RUNNING"}};
    if (path == "/api/2.0/sql/warehouses") return JsonReply({{"warehouses", Json::array({warehouse})}});
    if (path == "/api/2.0/sql/warehouses/lakeload") return JsonReply(warehouse);
    return std::unexpected(NoSuchEndpoint());
  }

  std::string warehouse_;
  std::mutex administrator_mutex_;
  Session administrator_;
  StatementApi statement_api_;
  Records& records_;
  std::mutex requests_mutex_;
  std::map<std::string, int> requests_;
};

// Returns the signals that stop the server, which no thread then receives but by waiting for them.
sigset_t PrepareProcess() {
  pthread_attr_t threads;
  pthread_attr_init(&threads);
  pthread_attr_setstacksize(&threads, kStackBytes);
  pthread_setattr_default_np(&threads);
  pthread_attr_destroy(&threads);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace

Status Serve(const std::string& warehouse, const ServerOptions& options, const ServerListener& listener) {
  const sigset_t signals = PrepareProcess();
  const Result<std::unique_ptr<HttpServer>> bound = HttpServer::Bind(options);
  if (!bound) return std::unexpected(bound.error());
  HttpServer& http = **bound;
  Result<Session> administrator = Session::Open({warehouse});
  if (!administrator) return std::unexpected(administrator.error());
  const Result<std::unique_ptr<Records>> records = administrator->ResolvePath(warehouse).and_then(
      [&](const std::string& folder) { return Records::Open(folder, listener); });
  if (!records) return std::unexpected(records.error());

  Statements statements(warehouse, **records);
  Router router(warehouse, *std::move(administrator), statements, **records, !options.tls_certificate.empty());
  std::jthread scheduler([&](const std::stop_token& stop) {
    RunSchedules(stop, warehouse, ServerAsSchedulerHost(statements, **records));
  });
  std::atomic<bool> has_failed = false;
  const std::jthread acceptor([&] {
    has_failed = !http.Run([&](const HttpRequest& request) { return router.Answer(request); });
    if (has_failed) kill(getpid(), SIGTERM);
  });
  listener.on_ready(http.url());

  int signal = 0;
  sigwait(&signals, &signal);
  // A second signal ends the program at once.
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  scheduler.request_stop();
  statements.Stop();
  http.Stop();
  if (has_failed) return std::unexpected(Error{"CANNOT_LISTEN", "The system accepts no more connections."});
  return {};
}

}  // namespace lakeload
