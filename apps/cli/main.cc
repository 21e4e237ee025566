#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include <algorithm>
#include "administration.h"
#include "arguments.h"
#include "check_command.h"
#include "lakeload/notebook.h"
#include "lakeload/session.h"
#include "line_editor.h"
#include "output.h"
#include "pipeline_command.h"
#include "python_host.h"
#include "signals.h"
#include "status_line.h"

namespace lakeload {
namespace {

// A data file that took the number of a closed stream would get our messages. Writes to the stand-in fail.
void OccupyClosedStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

Result<std::string> ReadScript(const Arguments& arguments) {
  if (arguments.text) return *arguments.text;
  const auto failure = [&] {
    return std::unexpected(Error{"IO_ERROR", "Cannot read " + arguments.file.value_or("standard input") + ": " +
                                                 std::generic_category().message(errno) + "."});
  };
  if (arguments.file && std::freopen(arguments.file->c_str(), "rb", stdin) == nullptr) return failure();
  std::string script;
  std::array<char, 65536> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), stdin)) script.append(block.data(), count);
  if (std::ferror(stdin) != 0) return failure();
  return script;
}

class SqlRunner {
 public:
  SqlRunner(Session& session, const Arguments& arguments, StatusLine& status)
      : session_(session), arguments_(arguments), status_(status) {}

  // Prints the results, and the error if there is one.
  bool RunScript(std::string_view script, const std::string& origin = {}) {
    const CancelOnSignal cancel(&session_);
    // The signal may have come before this session was there.
    if (arguments_.job && CancelOnSignal::AskedToStop()) session_.Cancel();
    const std::jthread bar = status_.Follow(session_);
    LastParquetResult parquet;
    const auto print = [&](ResultSet& result) {
      status_.Clear();
      return arguments_.format == OutputFormat::kParquet ? parquet.Keep(result)
                                                         : PrintResult(result, arguments_.format);
    };
    const Status outcome =
        (arguments_.load ? session_.Load(*arguments_.load, print) : session_.Execute(script, bindings_, print))
            .and_then([&] { return parquet.Print(); });
    const bool runs_until_stopped =
        (arguments_.load && arguments_.load->watches) || (arguments_.job && arguments_.job->repeats());
    if (!outcome && runs_until_stopped && outcome.error().error_class == "CANCELLED") return true;
    if (!outcome) status_.Print(outcome.error().ToString() + origin);
    return outcome.has_value();
  }

  // They are SQL, or set widgets.
  bool RunCells(const std::vector<NotebookCell>& cells) {
    return std::ranges::all_of(cells, [&](const NotebookCell& cell) {
      // A widget stands for its value in both spellings.
      bindings_.variables.insert_range(bindings_.parameters);
      // So that an error names the file's own line.
      if (cell.language == "sql") return RunScript(std::string(cell.line - 1, '\n') + cell.text, "\nIn " + cell.path);
      const size_t equals = cell.text.find('=');
      const std::string name = cell.text.substr(0, equals);
      bindings_.variables[name] = bindings_.parameters[name] = cell.text.substr(equals + 1);
      return true;
    });
  }

  void RunShell() {
    LetInterruptEndReads();
    status_.Print("Lakeload " + std::string(Version()) + ". End a statement with ; and leave with Ctrl-D.");
    LineEditor editor;
    std::string script;
    for (std::string line; !CancelOnSignal::AskedToTerminate();) {
      const LineEditor::Outcome outcome = editor.Read(script.empty() ? "lakeload> " : "     ...> ", line);
      if (outcome != LineEditor::Outcome::kLine) std::fputs("\n", stderr);
      if (outcome == LineEditor::Outcome::kEnd ||
          (outcome == LineEditor::Outcome::kLine && script.empty() && IsExit(line)))
        break;
      script = outcome == LineEditor::Outcome::kLine ? script + line : "";
      if (!IsCompleteScript(script)) continue;
      editor.Remember(script);
      RunScript(std::exchange(script, {}));
    }
    if (!script.empty()) status_.Print("The last statement has no ; and was not run.");
  }

 private:
  static bool IsExit(std::string_view line) {
    const std::string_view word = line.substr(0, line.find_last_not_of("; \n") + 1);
    return word == "exit" || word == "quit";
  }

  Session& session_;
  const Arguments& arguments_;
  StatusLine& status_;
  Bindings bindings_ = arguments_.bindings;
};

bool IsNotebook(std::string_view file, std::string_view content) {
  return file.ends_with(".py") || file.ends_with(".ipynb") || content.starts_with("%sql") ||
         content.substr(0, 40).contains("-- Databricks notebook source") || content.contains("\n-- COMMAND ----------");
}

// Tells whether it has succeeded.
bool RunNotebook(Session& session, const Arguments& arguments, const std::string& file, const std::stop_token& stop,
                 StatusLine& status) {
  const auto run = [&](const std::vector<NotebookCell>& cells) -> Result<bool> {
    const auto is_sql = [](const NotebookCell& cell) { return cell.language == "sql" || cell.language == "widget"; };
    if (std::ranges::all_of(cells, is_sql)) return SqlRunner(session, arguments, status).RunCells(cells);
    if (arguments.format == OutputFormat::kTable) return RunPython(PythonWords("run", arguments, file), stop);
    return std::unexpected(Error{"UNSUPPORTED_FEATURE", "--format is only for a script or notebook that is all SQL."});
  };
  const Result<bool> outcome = ReadNotebook(file, /*follows_runs=*/true).and_then(run);
  if (!outcome) status.Print(outcome.error().ToString());
  return outcome == true;
}

int RunSql(const Arguments& arguments) {
  StatusLine status;
  const bool is_shell = !arguments.load && !arguments.text && !arguments.file && isatty(STDIN_FILENO) != 0;
  if (arguments.format == OutputFormat::kParquet &&
      (is_shell || arguments.job || arguments.load || isatty(STDOUT_FILENO) != 0)) {
    status.Print("--format parquet is for `lakeload sql` with a script, and with its output sent to a file or a pipe.");
    return kExitUsage;
  }
  const Result<std::string> script = is_shell || arguments.load ? std::string() : ReadScript(arguments);
  if (!script) {
    status.Print(script.error().ToString());
    return kExitUsage;
  }
  const SessionOptions options{arguments.warehouse, [&](const std::string& notice) { status.Print(notice); },
                               arguments.principal};
  const auto open = [&] {
    Result<Session> session = Session::Open(options);
    if (!session) status.Print(session.error().ToString());
    return session;
  };
  Result<Session> session = open();
  if (!session) return kExitFailed;
  if (arguments.job) {
    const StopOnSignal stop;
    const auto attempt = [&] {
      Result<Session> fresh = open();
      const std::string file = arguments.file.value_or("");
      if (fresh && IsNotebook(file, *script)) return RunNotebook(*fresh, arguments, file, stop.token(), status);
      return fresh && SqlRunner(*fresh, arguments, status).RunScript(*script);
    };
    return RunJob(stop.token(), *arguments.job, options, attempt) ? 0 : kExitFailed;
  }
  SqlRunner runner(*session, arguments, status);
  if (!is_shell) return runner.RunScript(*script) ? 0 : kExitFailed;
  runner.RunShell();
  return 0;
}

}  // namespace
}  // namespace lakeload

int main(int argc, char** argv) {
  lakeload::OccupyClosedStreams();
  lakeload::IgnoreWriteSignals();
  // Each batch of a stream would otherwise give its buffers back to the system, and fault them in again.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
  const std::expected<lakeload::Arguments, int> arguments = lakeload::ParseArguments(argc, argv);
  if (!arguments) return arguments.error();
  if (arguments->server) return lakeload::RunServer(*arguments, *arguments->server);
  if (arguments->pipeline) return lakeload::RunPipelineCommand(*arguments, *arguments->pipeline);
  if (arguments->checked_path) return lakeload::RunCheckCommand(*arguments, *arguments->checked_path);
  if (arguments->token) return lakeload::RunTokenCommand(*arguments, *arguments->token);
  return lakeload::RunSql(*arguments);
}
