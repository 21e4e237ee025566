#include "administration.h"

#include <cstdio>

#include "lakeload/rows.h"
#include "status_line.h"

namespace lakeload {
namespace {

int ExitStatus(const Status& outcome, StatusLine& status) {
  if (!outcome) status.Print(outcome.error().ToString());
  return outcome ? 0 : kExitFailed;
}

Status PrintLine(const std::string& line) {
  if (std::puts(line.c_str()) >= 0 && std::fflush(stdout) == 0) return {};
  return std::unexpected(Error{"IO_ERROR", "Cannot write to standard output."});
}

Status PrintTokens(Session& session, const std::vector<TokenInfo>& tokens, OutputFormat format) {
  const auto row_at = [&](size_t index) {
    const TokenInfo& token = tokens[index];
    return Cell{Cell::Items{{token.id},
                            {token.principal},
                            {token.created_micros},
                            token.expires_micros ? Cell{*token.expires_micros} : Cell()}};
  };
  return Rows::FromCells("id STRING, principal STRING, created TIMESTAMP, expires TIMESTAMP", tokens.size(), row_at)
      .and_then([&](const Rows& rows) {
        return session.Execute("SELECT * FROM " + rows.Relation() + " ORDER BY created", {},
                               [&](ResultSet& result) { return PrintResult(result, format); });
      });
}

}  // namespace

int RunServer(const Arguments& arguments, const ServerOptions& options) {
  StatusLine status;
  const ServerListener listener{
      .on_ready = [](const std::string& url) { std::ignore = PrintLine("Listening on " + url); },
      .on_message = [&](const std::string& message) { status.Print(message); }};
  return ExitStatus(Serve(arguments.warehouse, options, listener), status);
}

int RunTokenCommand(const Arguments& arguments, const TokenCommand& command) {
  const auto run = [&](Session session) {
    if (command.principal) return session.CreateToken(*command.principal, command.lifetime_micros).and_then(PrintLine);
    if (command.revoked_id) return session.RevokeToken(*command.revoked_id);
    return session.ListTokens().and_then(
        [&](const std::vector<TokenInfo>& tokens) { return PrintTokens(session, tokens, arguments.format); });
  };
  StatusLine status;
  return ExitStatus(Session::Open({.warehouse = arguments.warehouse, .principal = arguments.principal}).and_then(run),
                    status);
}

}  // namespace lakeload
