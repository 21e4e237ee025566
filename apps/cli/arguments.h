#pragma once

#include <expected>
#include <optional>
#include <string>

#include "lakeload/pipeline.h"
#include "lakeload/scheduler.h"
#include "lakeload/session.h"
#include "output.h"
#include "server.h"

namespace lakeload {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;

/// `lakeload token`: creates one for a principal, revokes one, or else lists them.
struct TokenCommand {
  std::optional<std::string> principal;
  std::optional<int64_t> lifetime_micros;
  std::optional<std::string> revoked_id;
};

struct Arguments {
  std::string warehouse = SessionOptions().warehouse;
  std::string principal;
  OutputFormat format = OutputFormat::kTable;
  Bindings bindings;
  /// Set for `lakeload load`.
  std::optional<FolderLoad> load;
  /// Set for `lakeload run`, whose script is in `file`.
  std::optional<JobOptions> job;
  std::optional<PipelineOptions> pipeline;
  /// Set for `lakeload check`.
  std::optional<std::string> checked_path;
  std::optional<ServerOptions> server;
  std::optional<TokenCommand> token;
  /// At most one of these two is given.
  std::optional<std::string> text;
  std::optional<std::string> file;
};

/// After --help, --version or wrong usage it has printed what there is to say, and gives the exit status.
std::expected<Arguments, int> ParseArguments(int argc, char** argv);

}  // namespace lakeload
