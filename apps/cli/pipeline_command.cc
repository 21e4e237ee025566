#include "pipeline_command.h"

#include <cstdio>
#include <thread>

#include <utility>
#include "python_host.h"
#include "signals.h"
#include "status_line.h"

namespace lakeload {
namespace {

std::vector<std::string> WordsFor(const Arguments& arguments, const PipelineOptions& options) {
  std::vector<std::string> words = PythonWords("pipeline", arguments, options.path);
  for (const std::string& table : options.refresh) words.push_back("refresh=" + table);
  for (const std::string& table : options.full_refresh) words.push_back("full_refresh=" + table);
  if (options.full_refresh_all) words.emplace_back("flag=full_refresh_all");
  if (options.dry_run) words.emplace_back("flag=dry_run");
  if (options.continuous) words.emplace_back("flag=continuous");
  return words;
}

Status Run(const Arguments& arguments, PipelineOptions options, StatusLine& status) {
  // Python would repeat what there is to say of the sources, so that waits until it is known not to be needed.
  std::optional<std::vector<std::string>> early_notices(std::in_place);
  const auto notice = [&](const std::string& text) {
    early_notices ? early_notices->push_back(text) : status.Print(text);
  };
  Result<Session> session = Session::Open({arguments.warehouse, notice, arguments.principal});
  if (!session) return std::unexpected(session.error());
  options.on_progress = [&](const std::string& line) { status.Print(line, stdout); };
  Result<Pipeline> pipeline = Pipeline::Open(*session, options);
  if (!pipeline) return std::unexpected(pipeline.error());
  if (!pipeline->python_sources().empty()) return std::unexpected(BecomePython(WordsFor(arguments, options)));
  for (const std::string& text : std::exchange(early_notices, std::nullopt).value()) status.Print(text);
  const CancelOnSignal cancel(&*session);
  const std::jthread bar = status.Follow(*session);
  Status outcome = pipeline->Run();
  return pipeline->is_continuous() && CancelOnSignal::AskedToStop() ? Status() : outcome;
}

}  // namespace

int RunPipelineCommand(const Arguments& arguments, PipelineOptions options) {
  StatusLine status;
  const Status outcome = Run(arguments, std::move(options), status);
  if (!outcome) status.Print(outcome.error().ToString());
  return outcome ? 0 : kExitFailed;
}

}  // namespace lakeload
