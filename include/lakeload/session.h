#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakeload/result.h"
#include "lakeload/result_set.h"
#include "lakeload/stream.h"

namespace lakeload {

class Executors;
struct SessionState;
struct VolumeEntry;
struct VolumeFile;

struct SessionOptions {
  /// The folder of the catalog and of managed tables and volumes. It is created if need be.
  std::string warehouse = "lakeload-warehouse";
  /// Receives what users should know although a statement succeeds, on the thread that called Execute.
  std::function<void(const std::string&)> on_notice;
  /// Whose privileges the statements have. Empty for `admin`, who owns the warehouse's files.
  std::string principal;
  /// Run the tasks of loads, in place of this process's threads. Only for `admin`. See lakeload/executors.h.
  std::shared_ptr<Executors> executors;
};

struct TokenInfo {
  std::string id;
  std::string principal;
  int64_t created_micros = 0;
  std::optional<int64_t> expires_micros;
};

struct Bindings {
  /// `${name}` is replaced by the value, which is then read as SQL.
  std::map<std::string, std::string> variables;
  /// `:name` is a string with the value, whatever that holds.
  std::map<std::string, std::string> parameters;
};

/// Loads what is new under a path: creates the table if need be, detects the format, infers types and adds new columns.
struct FolderLoad {
  /// A name as SQL spells it, or a path with a slash.
  std::string table;
  std::string path;
  /// Format options, and `format`.
  std::map<std::string, std::string> options;
  /// Goes on loading what arrives, with a result for each batch, until it is cancelled.
  bool watches = false;
  /// As the copy option onChange. If it is empty, `append`, but a new file waits until its writer has closed it.
  std::string on_change;
  /// The column for each row's `_metadata.file_path`. If it is empty, the one that earlier loads filled.
  std::string path_column;
};

/// Source bytes of the running load. Both are 0 when there is none.
struct LoadProgress {
  int64_t bytes_done = 0;
  int64_t bytes_total = 0;
};

struct QueryDescription {
  /// Without the comments around it and the `;`.
  std::string text;
  std::vector<ResultColumn> columns;
  /// It has a STREAM relation.
  bool is_stream = false;
};

/// Runs Databricks SQL on a warehouse, and keeps the current schema and time zone between statements.
/// One thread at a time may call Execute. Any number of sessions and processes may share a warehouse.
class Session {
 public:
  /// The rows can be read only during the call. An error stops the script.
  using ResultHandler = std::function<Status(ResultSet&)>;

  static Result<Session> Open(SessionOptions options);
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// Runs the statements in order, up to the first that fails. `on_result` is called for each that has columns.
  /// SQL that nests to the limit needs 4 MiB of stack.
  Status Execute(std::string_view script, const Bindings& bindings = {}, const ResultHandler& on_result = {});

  /// Checks a query without running it. Nothing if the script is anything but one query.
  Result<std::optional<QueryDescription>> Describe(std::string_view script);

  /// The value that SQL's `secret(scope, key)` has.
  Result<std::string> Secret(std::string_view scope, std::string_view key);
  /// Without the secrets that this session and its forks have read, as their results and errors are. Thread-safe.
  [[nodiscard]] std::string Redacted(std::string text) const;

  /// Where a path lies in the storage, which differs for `/Volumes/...`. It need not exist.
  [[nodiscard]] Result<std::string> ResolvePath(std::string_view path) const;

  /// A session for another thread, which starts with this one's current schema, zone, settings and temporary views.
  [[nodiscard]] Result<Session> Fork() const;

  /// `on_result` gets the result of COPY INTO.
  Status Load(const FolderLoad& load, const ResultHandler& on_result = {});

  /// Returns when the trigger ends the stream. Cancel ends it with CANCELLED, and the batch under way is not committed.
  Status RunStream(const StreamJob& job);

  /// These four are for administrators. A user who is new is created. Only the token's hash is stored.
  Result<std::string> CreateToken(const std::string& principal, std::optional<int64_t> lifetime_micros = {});
  Result<std::vector<TokenInfo>> ListTokens();
  Status RevokeToken(const std::string& id);
  /// The token's principal. Nothing if it is unknown, revoked or expired.
  Result<std::optional<std::string>> Authenticate(std::string_view token);

  /// These six take `/Volumes/...` paths, and follow no link out of the volume. See lakeload/volume_files.h.
  Result<VolumeFile> OpenVolumeFile(const std::string& path);
  using ByteSink = std::function<Status(std::string_view)>;
  /// The file appears whole and durably, and only if `write` succeeds.
  Status WriteVolumeFile(const std::string& path, bool overwrite, const std::function<Status(const ByteSink&)>& write);
  Status DeleteVolumeFile(const std::string& path);
  /// Sorted by name, starting at the name `from`.
  Result<std::vector<VolumeEntry>> ListVolumeFolder(const std::string& path, const std::string& from, size_t most);
  /// With its parents.
  Status CreateVolumeFolder(const std::string& path);
  /// It must be empty.
  Status DeleteVolumeFolder(const std::string& path);

  /// Makes the running Execute, or else the next, fail with CANCELLED. A statement that has committed by then still
  /// succeeds. Safe from any thread and from a signal handler.
  void Cancel() noexcept;
  /// Safe from any thread.
  [[nodiscard]] LoadProgress Progress() const;

 private:
  friend class Pipeline;

  explicit Session(std::unique_ptr<SessionState> state);

  std::unique_ptr<SessionState> state_;
};

/// Typed parameters: the script with SQL literals for those `:name` that `named` has, and for each `?` in turn.
Result<std::string> WithLiterals(std::string_view script, const std::map<std::string, std::string>& named,
                                 const std::vector<std::string>& positional);

/// For a shell: false if the text stops inside a quote or comment, or in a statement that no `;` has ended.
bool IsCompleteScript(std::string_view text);

/// Whether SQL looks as if it held a credential, so that it belongs in no history or log.
bool MayHoldSecret(std::string_view text);

/// Such as `0.1.0`.
std::string_view Version();

}  // namespace lakeload
