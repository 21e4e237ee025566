#include "http.h"

#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#define CPPHTTPLIB_RECV_BUFSIZ size_t{262144}
#include <httplib.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <chrono>
#include <future>
#include <list>
#include <mutex>
#include <set>
#include <system_error>

namespace lakeload {
namespace {

static_assert(std::string_view(CPPHTTPLIB_VERSION).starts_with("0.43."), "Check the uses of httplib::detail.");

using Clock = std::chrono::steady_clock;
using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

constexpr size_t kMostConnections = 512;
// For a request's head, for the wait between requests, and for the rest of a body that no handler wants.
constexpr std::chrono::seconds kPatience(10);
// For any one read or write.
constexpr std::chrono::seconds kLongestSilence(30);
constexpr Clock::time_point kNever = Clock::time_point::max();

std::unexpected<Error> Refusal(std::string error_class, std::string message) {
  return std::unexpected(Error{std::move(error_class), std::move(message)});
}

// The library's own streams time only single reads, so a client that sent a byte now and then would keep its thread.
class Connection final : public httplib::Stream {
 public:
  Connection(socket_t socket, SSL_CTX* tls) : socket_(socket), bytes_(BIO_new_socket(socket, BIO_NOCLOSE)) {
    if (tls != nullptr) bytes_ = BIO_push(BIO_new_ssl(tls, /*client=*/0), bytes_);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override { BIO_free_all(bytes_); }

  [[nodiscard]] Clock::time_point deadline() const { return deadline_; }
  void StartWaiting() { deadline_ = Clock::now() + kPatience; }
  void Trust() { deadline_ = kNever; }

  ssize_t read(char* into, size_t size) override {
    if (unread_.empty()) {
      if (!wait_readable()) return -1;
      if (size >= buffer_.size()) return BIO_read(bytes_, into, static_cast<int>(size));
      const int count = BIO_read(bytes_, buffer_.data(), static_cast<int>(buffer_.size()));
      if (count <= 0) return -1;
      unread_ = {buffer_.data(), static_cast<size_t>(count)};
    }
    const size_t count = unread_.copy(into, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, size_t size) override {
    const int count = BIO_write(bytes_, bytes, static_cast<int>(size));
    return count > 0 || size == 0 ? count : -1;
  }

  [[nodiscard]] bool is_readable() const override { return !unread_.empty() || BIO_pending(bytes_) > 0; }
  [[nodiscard]] bool wait_readable() const override {
    const auto left = std::min<Clock::duration>(deadline() - Clock::now(), kLongestSilence);
    const auto millis = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
    pollfd wanted{.fd = socket_, .events = POLLIN};
    return millis > 0 && (is_readable() || poll(&wanted, 1, millis) > 0);
  }
  [[nodiscard]] bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& ip, int& port) const override {
    httplib::detail::get_remote_ip_and_port(socket_, ip, port);
  }
  void get_local_ip_and_port(std::string& ip, int& port) const override {
    httplib::detail::get_local_ip_and_port(socket_, ip, port);
  }
  [[nodiscard]] socket_t socket() const override { return socket_; }
  [[nodiscard]] time_t duration() const override { return 0; }

  /// Once a handler has taken a request without fault, another may follow.
  bool is_reusable = false;
  std::shared_ptr<void> held;

 private:
  socket_t socket_;
  BIO* bytes_;
  std::array<char, 4096> buffer_{};
  std::string_view unread_;
  std::atomic<Clock::time_point> deadline_ = Clock::now() + kPatience;
};

thread_local Connection* this_connection = nullptr;

// The library's pool can leave a burst of new connections queued behind idle ones.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> converse) override {
    threads_.remove_if(
        [](const auto& thread) { return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    // The spare threads are for newcomers, who then make room.
    if (threads_.size() >= 2 * kMostConnections) return false;
    try {
      threads_.push_back(std::async(std::launch::async, std::move(converse)));
    } catch (const std::system_error&) {
      return false;
    }
    return true;
  }

  void shutdown() override { threads_.clear(); }

 private:
  std::list<std::future<void>> threads_;
};

Status ReadBody(const httplib::Request& request, const httplib::ContentReader* reader, int64_t limit,
                const std::function<Status(std::string_view)>& take) {
  const auto too_large = [&] {
    return Refusal("REQUEST_TOO_LARGE", "The body of this request may have " + std::to_string(limit >> 20) + " MiB.");
  };
  if (request.get_header_value_u64("Content-Length") > static_cast<size_t>(limit)) return too_large();
  Status status;
  int64_t received = 0;
  const bool is_whole = reader == nullptr || (*reader)([&](const char* bytes, size_t size) {
                          received += static_cast<int64_t>(size);
                          status = received > limit ? too_large() : take({bytes, size});
                          return status.has_value();
                        });
  if (status && !is_whole) return Refusal("MALFORMED_REQUEST", "The body of the request is cut short or compressed.");
  return status;
}

void Send(HttpReply reply, httplib::Response& response) {
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (!reply.read || reply.size == 0) {
    response.status = reply.status;
    response.set_content(std::move(reply.body), reply.content_type);
    return;
  }
  // With no status set, the library chooses between the whole and a range.
  response.set_content_provider(static_cast<size_t>(reply.size), reply.content_type,
                                [read = std::move(reply.read), block = std::string()](size_t offset, size_t length,
                                                                                      httplib::DataSink& sink) mutable {
                                  block.resize(std::min<size_t>(length, 1 << 20));
                                  const size_t count = read(static_cast<int64_t>(offset), block).value_or(0);
                                  return count > 0 && sink.write(block.data(), count);
                                });
}

class ThreadedServer final : public HttpServer, private httplib::Server {
 public:
  explicit ThreadedServer(TlsContext tls) : tls_(std::move(tls)) {
    new_task_queue = [] { return new ThreadPerConnection; };
    set_tcp_nodelay(true);
    set_read_timeout(kLongestSilence);
    set_write_timeout(kLongestSilence);
    set_keep_alive_timeout(kPatience);
    set_payload_max_length(std::numeric_limits<size_t>::max());
    // The default, SO_REUSEPORT, would let a second server take a share of this one's clients.
    set_socket_options([](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
    set_default_headers({{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"X-Frame-Options", "DENY"},
                         {"Referrer-Policy", "no-referrer"},
                         {"Cache-Control", "no-store"}});
    // The library would read the body of any other request into memory.
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      if (request.method == "POST" || request.method == "PUT") return HandlerResponse::Unhandled;
      Handle(request, response, nullptr);
      return HandlerResponse::Handled;
    });
    const HandlerWithContentReader with_body = [this](const auto& request, auto& response, const auto& reader) {
      Handle(request, response, &reader);
    };
    Post(R"([\s\S]*)", with_body);
    Put(R"([\s\S]*)", with_body);
  }

  Status Listen(const ServerOptions& options) {
    errno = EADDRNOTAVAIL;
    const int port = options.port == 0 ? bind_to_any_port(options.host)
                                       : (bind_to_port(options.host, options.port) ? options.port : -1);
    if (port < 0) {
      return Refusal("CANNOT_LISTEN", "Cannot listen on " + options.host + ", port " + std::to_string(options.port) +
                                          ": " + std::generic_category().message(errno) +
                                          ". Choose another with --host or --port.");
    }
    const std::string host = options.host.contains(':') ? "[" + options.host + "]" : options.host;
    url_ = (tls_ ? "https://" : "http://") + host + ":" + std::to_string(port);
    return {};
  }

  [[nodiscard]] std::string url() const override { return url_; }

  bool Run(HttpServer::Handler handler) override {
    handler_ = std::move(handler);
    return listen_after_bind();
  }

  void Stop() override {
    wait_until_ready();
    stop();
    const std::scoped_lock lock(mutex_);
    for (const Connection* connection : connections_) shutdown(connection->socket(), SHUT_RD);
  }

 private:
  // A full server drops the connection that has waited longest without a request of a known client.
  void Admit(Connection& connection) {
    const std::scoped_lock lock(mutex_);
    connections_.insert(&connection);
    if (connections_.size() <= kMostConnections) return;
    const auto idlest = std::ranges::min_element(connections_, {}, &Connection::deadline);
    shutdown((*idlest)->socket(), SHUT_RDWR);
    connections_.erase(idlest);
  }

  void Converse(Connection& connection) {
    const auto as_plain_bytes = [](httplib::Request& request) {
      request.headers.erase("Content-Type");
      if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
        request.set_header("Content-Length", "0");
    };
    std::string peer;
    int port = 0;
    connection.get_remote_ip_and_port(peer, port);
    for (bool is_closed = false; !is_closed && svr_sock_ != INVALID_SOCKET;) {
      connection.is_reusable = false;
      is_closed |= !process_request(connection, peer, port, "", 0, false, is_closed, as_plain_bytes);
      is_closed |= !connection.is_reusable;
      connection.held.reset();
      connection.StartWaiting();
    }
  }

  bool process_and_close_socket(socket_t socket) override {
    {
      Connection connection(socket, tls_.get());
      this_connection = &connection;
      Admit(connection);
      Converse(connection);
      this_connection = nullptr;
      const std::scoped_lock lock(mutex_);
      connections_.erase(&connection);
    }
    return close(socket) == 0;
  }

  void Handle(const httplib::Request& request, httplib::Response& response,
              const httplib::ContentReader* reader) const {
    HttpReply reply =
        handler_({.method = request.method,
                  .path = request.path,
                  .query = {request.params.begin(), request.params.end()},
                  .peer = request.remote_addr,
                  .header = [&](const std::string& name) { return request.get_header_value(name); },
                  .read_body = [&](int64_t limit, const auto& take) { return ReadBody(request, reader, limit, take); },
                  .trust = [] { this_connection->Trust(); }});
    this_connection->is_reusable = reply.status < 400;
    this_connection->held = std::move(reply.held);
    if (!this_connection->is_reusable) this_connection->StartWaiting();
    Send(std::move(reply), response);
  }

  TlsContext tls_;
  std::string url_;
  HttpServer::Handler handler_;
  std::mutex mutex_;
  std::set<Connection*> connections_;
};

bool IsLoopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

Result<TlsContext> LoadTls(const ServerOptions& options) {
  TlsContext tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (tls && SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION) == 1 &&
      SSL_CTX_use_certificate_chain_file(tls.get(), options.tls_certificate.c_str()) == 1 &&
      SSL_CTX_use_PrivateKey_file(tls.get(), options.tls_key.c_str(), SSL_FILETYPE_PEM) == 1 &&
      SSL_CTX_check_private_key(tls.get()) == 1)
    return tls;
  std::array<char, 256> reason{};
  ERR_error_string_n(ERR_get_error(), reason.data(), reason.size());
  return Refusal("INVALID_TLS_FILES", options.tls_certificate + " and " + options.tls_key +
                                          " must be a certificate and its key, as PEM (" + reason.data() + ").");
}

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Bind(const ServerOptions& options) {
  const bool is_plain = options.tls_certificate.empty();
  if (is_plain && !IsLoopback(options.host)) {
    return Refusal("TLS_REQUIRED", "Tokens would cross the network as plain text. To listen on " + options.host +
                                       ", add --tls-cert and --tls-key.");
  }
  Result<TlsContext> tls = is_plain ? TlsContext(nullptr, SSL_CTX_free) : LoadTls(options);
  if (!tls) return std::unexpected(tls.error());
  auto server = std::make_unique<ThreadedServer>(*std::move(tls));
  if (const Status listening = server->Listen(options); !listening) return std::unexpected(listening.error());
  return server;
}

}  // namespace lakeload
