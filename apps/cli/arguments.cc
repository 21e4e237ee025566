#include "arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdlib>
#include <iostream>
#include <map>
#include <vector>

namespace lakeload {
namespace {

constexpr const char* kExample = R"text(Examples:
  lakeload load orders landing/
  lakeload sql "CREATE TABLE IF NOT EXISTS orders;
    COPY INTO orders FROM 'landing' FILEFORMAT = CSV
    FORMAT_OPTIONS ('header' = 'true', 'inferSchema' = 'true')
    COPY_OPTIONS ('mergeSchema' = 'true')"

Exit status: 0 done, 1 a statement failed, 2 wrong usage.)text";

void AddBindingOption(CLI::App& app, const std::string& name, std::map<std::string, std::string>& bindings,
                      const std::string& help) {
  const auto bind = [&bindings, name](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      // The text is left out of the message, as it may be a secret.
      if (equals == 0 || equals == std::string::npos) throw CLI::ValidationError(name, "write NAME=VALUE");
      bindings[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  };
  app.add_option_function<std::vector<std::string>>(name, bind, help)
      ->allow_extra_args(false)
      ->option_text("NAME=VALUE");
}

std::chrono::milliseconds ParsePeriod(const std::string& option, const std::string& text) {
  const std::map<std::string_view, int64_t> units = {
      {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}};
  constexpr int64_t kYearMillis = 366 * int64_t{86'400'000};
  int64_t count = 0;
  const auto unit = units.find(std::from_chars(text.data(), text.data() + text.size(), count).ptr);
  if (unit == units.end() || count < 1 || count > kYearMillis / unit->second)
    throw CLI::ValidationError(option, "write a period of at most a year, such as 30s, 15m, 1h or 7d");
  return std::chrono::milliseconds(count * unit->second);
}

CLI::App& AddRunCommand(CLI::App& app, std::string& file, JobOptions& job) {
  CLI::App& run =
      *app.add_subcommand("run", "Run a script or a notebook as a job: once, at intervals, or when files arrive");
  run.fallthrough();
  run.footer("Example:\n  lakeload run ingest.sql --on-file-arrival landing/ --retries 3");
  run.add_option("FILE", file, "SQL, Python, an exported notebook or an .ipynb file")->required()->option_text(" ");
  CLI::Option* arrival =
      run.add_option("--on-file-arrival", job.arrival_path, "Run whenever new files are in this folder")
          ->check([](const std::string& path) { return path.empty() ? "name a folder" : ""; })
          ->option_text("PATH");
  run.add_option_function<std::string>(
         "--every", [&job](const std::string& text) { job.period = ParsePeriod("--every", text); },
         "Run now and then once in each period, such as 30s, 15m, 1h or 7d")
      ->excludes(arrival)
      ->option_text("PERIOD");
  run.add_option("--retries", job.retries, "How often a failed run starts again; -1 for no limit. Default: 0")
      ->check(CLI::Range(-1, 1'000'000))
      ->option_text("N");
  return run;
}

std::string RefuseEmpty(const std::string& text) { return text.empty() ? "it is empty" : ""; }

void AddLoadOptions(CLI::App& command, FolderLoad& load) {
  command.add_option("TABLE", load.table, "A table's name, or the path of its folder")->required()->option_text(" ");
  command.add_option("PATH", load.path, "A folder, a file or a glob")->required()->option_text(" ");
  AddBindingOption(command, "-o,--option", load.options,
                   "A format option, such as dateFormat=dd/MM/yyyy or format=json");
  command
      .add_option_function<std::string>(
          "--sheet", [&load](const std::string& name) { load.options["dataAddress"] = name; },
          "The sheet to read of each workbook, or '*' for all")
      ->check(RefuseEmpty)
      ->option_text("NAME");
  command
      .add_option("--path-column", load.path_column,
                  "Keep the path of each row's file in this column. Later loads go on filling it")
      ->check(RefuseEmpty)
      ->option_text("NAME");
  command
      .add_option(
          "--on-change", load.on_change,
          "What to do with a file that has changed since it was loaded. append, the default, loads the lines that "
          "a text file has gained. replace swaps its rows, and implies --path-column source_file")
      ->check(CLI::IsMember({"append", "skip", "replace"}))
      ->option_text("append|skip|replace");
  command.add_flag("--watch", load.watches, "Keep loading files as they arrive, until Ctrl-C or SIGTERM");
}

// They go into the environment, where the library and any Python process find them.
void AddMountOption(CLI::App& app) {
  const auto mount = [](const std::vector<std::string>& mounts) {
    // NOLINTBEGIN(concurrency-mt-unsafe): there is only one thread yet.
    const char* earlier = std::getenv("LAKELOAD_MOUNTS");
    std::string all = earlier != nullptr ? earlier : "";
    for (const std::string& each : mounts) {
      if (each.contains(';') || !each.contains('='))
        throw CLI::ValidationError("--mount", "write FROM=TO, without a ;");
      all.append(";").append(each);
    }
    setenv("LAKELOAD_MOUNTS", all.c_str(), /*replace=*/1);
    // NOLINTEND(concurrency-mt-unsafe)
  };
  app.add_option_function<std::vector<std::string>>("--mount", mount,
                                                    "Find paths such as /mnt/raw or dbfs:/ in this folder or bucket")
      ->allow_extra_args(false)
      ->option_text("FROM=TO");
}

CLI::App& AddPipelineCommand(CLI::App& app, PipelineOptions& pipeline) {
  constexpr const char* kUse = "Example:\n  lakeload pipeline run pipeline.sql --var landing=vendor/";
  CLI::App& group = *app.add_subcommand("pipeline", "Update streaming tables and views that depend on each other");
  group.fallthrough()->require_subcommand(1)->footer(kUse);
  CLI::App& run = *group.add_subcommand("run", "Analyse a pipeline, and bring its tables up to date");
  run.footer(kUse);
  run.add_option("PATH", pipeline.path, "A .sql, .py or .ipynb file, a folder of them, or a pipeline's .yml or .json")
      ->required()
      ->check(RefuseEmpty)
      ->option_text(" ");
  const auto add_tables = [&](const char* name, std::vector<std::string>& tables, const char* help) {
    return run.add_option(name, tables, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(RefuseEmpty)
        ->option_text("A,B");
  };
  CLI::Option* some = add_tables("--refresh", pipeline.refresh, "Update only these tables");
  CLI::Option* full = add_tables("--full-refresh", pipeline.full_refresh, "Start only these tables over");
  run.add_flag("--full-refresh-all", pipeline.full_refresh_all, "Start all tables over")->excludes(some, full);
  run.add_flag("--dry-run", pipeline.dry_run, "Only analyse, and write nothing");
  run.add_flag("--continuous", pipeline.continuous, "Keep updating, until Ctrl-C or SIGTERM");
  return run;
}

CLI::App& AddServeCommand(CLI::App& app, ServerOptions& server) {
  CLI::App& serve = *app.add_subcommand("serve", "Serve the REST API and the web console, and run scheduled refreshes");
  serve.fallthrough();
  serve.footer("Example:\n  lakeload token create admin\n  lakeload serve --port 8080");
  serve
      .add_option("--host", server.host,
                  "The address to listen on; any but loopback needs TLS. Default: " + server.host)
      ->check(RefuseEmpty)
      ->option_text("HOST");
  serve.add_option("--port", server.port, "0 takes any that is free. Default: " + std::to_string(server.port))
      ->check(CLI::Range(0, 65535))
      ->option_text("N");
  CLI::Option* certificate = serve.add_option("--tls-cert", server.tls_certificate, "The certificate chain, as PEM");
  CLI::Option* key = serve.add_option("--tls-key", server.tls_key, "Its private key, as PEM");
  certificate->check(CLI::ExistingFile)->needs(key)->option_text("FILE");
  key->check(CLI::ExistingFile)->needs(certificate)->option_text("FILE");
  return serve;
}

CLI::App& AddTokenCommand(CLI::App& app, TokenCommand& command) {
  CLI::App& token = *app.add_subcommand("token", "Create, list and revoke the tokens that the server accepts");
  token.fallthrough()->require_subcommand(1);
  token.footer("Example:\n  lakeload token create ana");
  CLI::App& create = *token.add_subcommand("create", "Print a new token, creating the user if need be");
  create.footer("Example:\n  lakeload token create ana --lifetime 90d");
  create.add_option("PRINCIPAL", command.principal, "A user, or admin")
      ->required()
      ->check(RefuseEmpty)
      ->option_text(" ");
  const auto set_lifetime = [&command](const std::string& text) {
    command.lifetime_micros = std::chrono::microseconds(ParsePeriod("--lifetime", text)).count();
  };
  create
      .add_option_function<std::string>("--lifetime", set_lifetime, "Such as 12h or 90d. Default: until it is revoked")
      ->option_text("PERIOD");
  token.add_subcommand("list", "Show the tokens' ids, principals and times")->footer("Example:\n  lakeload token list");
  CLI::App& revoke = *token.add_subcommand("revoke", "End a token, also for a server that is running");
  revoke.footer("Example:\n  lakeload token revoke 3f9c2a7d41b8");
  revoke.add_option("ID", command.revoked_id, "As `token list` shows it")
      ->required()
      ->check(RefuseEmpty)
      ->option_text(" ");
  return token;
}

// CLI11's own message repeats the arguments, and those of an unquoted statement may hold a secret.
std::string UsageMessage(const CLI::App* app, const CLI::Error& error) {
  std::string message = error.what();
  if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr) {
    const std::string first = app->remaining(true).at(0);
    message = first.starts_with('-') ? "There is no option " + first.substr(0, first.find_first_of("= \n")) + "."
                                     : "Too many arguments. Put the SQL in quotes: lakeload sql \"SHOW TABLES\".";
  }
  return message + "\nRun with --help for more information.\n";
}

}  // namespace

std::expected<Arguments, int> ParseArguments(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Loads files into Delta tables, each exactly once, with Databricks SQL.", "lakeload");
  app.footer(kExample);
  app.get_formatter()->enable_footer_formatting(false);
  app.failure_message(UsageMessage);
  app.set_version_flag("--version", "lakeload " + std::string(Version()));
  app.add_option(
         "--warehouse", arguments.warehouse,
         "The folder of the catalog and its tables. Default: $LAKELOAD_WAREHOUSE, else ./" + arguments.warehouse)
      ->envname("LAKELOAD_WAREHOUSE")
      ->option_text("DIR");
  CLI::Option* principal =
      app.add_option("--as", arguments.principal, "Run with the privileges of this user. Default: admin")
          ->check(RefuseEmpty)
          ->option_text("PRINCIPAL");
  AddMountOption(app);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is only one thread yet.
  const auto set_schema = [](const std::string& name) { setenv("LAKELOAD_SCHEMA", name.c_str(), /*replace=*/1); };
  app.add_option_function<std::string>("--schema", set_schema,
                                       "Start in this schema. Default: $LAKELOAD_SCHEMA, else main.default")
      ->option_text("CATALOG.SCHEMA");
  app.require_subcommand(1);

  CLI::App& sql = *app.add_subcommand("sql", "Run SQL from the argument, a file, standard input or a prompt");
  sql.fallthrough();
  const std::map<std::string, OutputFormat> formats = {{"table", OutputFormat::kTable},
                                                       {"csv", OutputFormat::kCsv},
                                                       {"jsonl", OutputFormat::kJsonLines},
                                                       {"parquet", OutputFormat::kParquet}};
  std::string format = "table";
  CLI::App& load =
      *app.add_subcommand("load", "Load the new files of a folder, creating the table and inferring its columns");
  load.fallthrough();
  load.footer("Example:\n  lakeload load orders landing/");
  std::string job_file;
  JobOptions job;
  CLI::App& run = AddRunCommand(app, job_file, job);
  PipelineOptions pipeline;
  CLI::App& pipeline_run = AddPipelineCommand(app, pipeline);
  CLI::App& check =
      *app.add_subcommand("check", "List what Lakeload lacks to run some notebooks and SQL, without running them");
  check.footer("Example:\n  lakeload check notebooks/");
  check.add_option("PATH", arguments.checked_path, "A .sql, .py or .ipynb file, or a folder of them")
      ->required()
      ->check(RefuseEmpty)
      ->option_text(" ");
  ServerOptions server;
  const CLI::App& serve = AddServeCommand(app, server);
  TokenCommand token_command;
  const CLI::App& token = AddTokenCommand(app, token_command);
  for (CLI::App* command : {&sql, &load, &run, token.get_subcommand("list")}) {
    command->add_option("--format", format, "How results are printed. Default: table")
        ->check(CLI::IsMember(formats))
        ->option_text("table|csv|jsonl");
  }
  FolderLoad folder_load;
  AddLoadOptions(load, folder_load);
  for (CLI::App* command : {&sql, &run, &pipeline_run}) {
    AddBindingOption(*command, "--var", arguments.bindings.variables,
                     "Replace ${NAME} by VALUE, which is then read as SQL");
    AddBindingOption(*command, "--param", arguments.bindings.parameters,
                     "Make :NAME, and the widget NAME, the string VALUE");
  }
  CLI::Option* text = sql.add_option("SQL", arguments.text, "Statements, with ; between them")->option_text(" ");
  sql.add_option("-f,--file", arguments.file, "Read the statements from a file")->excludes(text)->option_text("FILE");

  try {
    app.parse(argc, argv);
    if (serve.parsed() && principal->count() > 0)
      throw CLI::ValidationError("--as", "a server runs each request as the principal of its token");
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) != 0) return std::unexpected(kExitUsage);
    return std::unexpected(std::cout.flush() ? 0 : kExitFailed);
  }
  arguments.format = formats.at(format);
  if (load.parsed()) arguments.load = std::move(folder_load);
  pipeline.bindings = arguments.bindings;
  if (pipeline_run.parsed()) arguments.pipeline = std::move(pipeline);
  if (serve.parsed()) arguments.server = server;
  if (token.parsed()) arguments.token = token_command;
  if (run.parsed()) {
    arguments.job = job;
    arguments.file = job_file;
  }
  // CLI11 reads an empty argument as an absent one.
  if (text->count() > 0) arguments.text = arguments.text.value_or("");
  if (sql.count("--file") > 0) arguments.file = arguments.file.value_or("");
  return arguments;
}

}  // namespace lakeload
