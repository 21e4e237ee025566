#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakeload/result.h"
#include "lakeload/session.h"

namespace lakeload {

struct PipelineOptions {
  /// A source file, a folder of them, or a pipeline's `.yml` or `.json`.
  std::string path;
  /// If either has names, only those tables are updated. The second start over.
  std::vector<std::string> refresh;
  std::vector<std::string> full_refresh;
  bool full_refresh_all = false;
  /// Only analyses.
  bool dry_run = false;
  /// Updates again and again, until the session is cancelled.
  bool continuous = false;
  /// The variables go into the pipeline's configuration, in place of any that it has under those names.
  Bindings bindings;
  /// Receives a line for each table, with what became of it, and one for the whole update.
  std::function<void(const std::string&)> on_progress;
};

struct PythonSource {
  std::string path;
  std::string code;
};

/// Streaming tables, materialized views and flows that are analysed together, and updated in the order in which they
/// depend on each other. While one is open, the session's Describe knows its tables, also those that do not exist yet.
class Pipeline {
 public:
  /// Gets the last snapshot's version as a SQL expression, if there was one. Gives the CREATE FLOW statement that
  /// applies the next, or nothing. It may use the session.
  using SnapshotFeed = std::function<Result<std::optional<std::string>>(const std::optional<std::string>&)>;

  /// Reads the sources, and takes the definitions of those that are SQL. The session must outlive the pipeline.
  static Result<Pipeline> Open(Session& session, PipelineOptions options);

  Pipeline(Pipeline&& other) noexcept;
  Pipeline& operator=(Pipeline&& other) noexcept;
  ~Pipeline();

  /// For the caller to run, and to hand what they define to the next two functions.
  [[nodiscard]] const std::vector<PythonSource>& python_sources() const;
  [[nodiscard]] const std::map<std::string, std::string>& configuration() const;
  [[nodiscard]] bool is_continuous() const;

  /// Adds the definitions of a script. Errors name its `origin`.
  Status Define(const std::string& origin, std::string_view script);
  /// Adds a flow whose snapshots a function finds, one after the other.
  Status DefineSnapshots(const std::string& origin, const std::string& target, const std::string& flow,
                         SnapshotFeed feed);

  /// A fault that analysis finds is the error, and nothing is written. Otherwise each table is updated that does not
  /// depend on one which has failed, and the error is the first such failure.
  Status Run();

 private:
  struct State;

  explicit Pipeline(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace lakeload
