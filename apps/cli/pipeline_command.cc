#include "pipeline_command.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include <utility>
#include "signals.h"
#include "status_line.h"

namespace lakeload {
namespace {

constexpr const char* kStart = R"(import sys
try:
    from lakeload._pipeline_command import main
except ImportError as error:
    sys.exit(f"{sys.executable} cannot import lakeload: {error}. Install it there, or set LAKELOAD_PYTHON.")
main(sys.argv[1:]))";

// The wheel has the program in `lib/python3.12/site-packages/lakeload/bin` of its environment.
std::string FindPython() {
  if (const char* given = std::getenv("LAKELOAD_PYTHON")) return given;  // NOLINT(concurrency-mt-unsafe)
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe", ignored);
  for (int up = 0; up < 4; ++up) folder = folder.parent_path();
  const std::filesystem::path own = folder.parent_path().parent_path() / "bin" / folder.filename();
  return folder.filename().string().starts_with("python3") && std::filesystem::exists(own, ignored) ? own.string()
                                                                                                    : "python3";
}

// Returns only if it fails. Each word has its name before a `=`.
Error BecomePython(const Arguments& arguments, const PipelineOptions& options) {
  std::vector<std::string> words = {
      FindPython(),          "-P", "-c", kStart, "warehouse=" + arguments.warehouse, "principal=" + arguments.principal,
      "path=" + options.path};
  for (const std::string& table : options.refresh) words.push_back("refresh=" + table);
  for (const std::string& table : options.full_refresh) words.push_back("full_refresh=" + table);
  for (const auto& [name, value] : options.bindings.variables)
    words.emplace_back("variable=" + name).append("=" + value);
  for (const auto& [name, value] : options.bindings.parameters)
    words.emplace_back("parameter=" + name).append("=" + value);
  if (options.full_refresh_all) words.emplace_back("flag=full_refresh_all");
  if (options.dry_run) words.emplace_back("flag=dry_run");
  if (options.continuous) words.emplace_back("flag=continuous");
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers[0], pointers.data());
  return {"PYTHON_NOT_FOUND", "The pipeline has Python files, and " + words[0] + " does not start: " +
                                  std::generic_category().message(errno) + ". LAKELOAD_PYTHON can name another."};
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
  if (!pipeline->python_sources().empty()) return std::unexpected(BecomePython(arguments, options));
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
