#include "cloud/sftp_settings.h"
#include "plan/inputs.h"
#include "plan/reader_call.h"
#include "sources/files/arrivals.h"
#include "sources/files/planning/source_schema.h"
#include "sources/files/stream/file_stream.h"
#include "sources/files/stream/stream_schema.h"
#include "sources/registry.h"

namespace lakeload {
namespace {

// As in json.`path`.
bool NamesFiles(const Relation& relation, const Relation::Table& table) {
  const std::vector<std::string>& name = table.name.parts;
  return !relation.streams && !table.version && !table.timestamp && name.size() == 2 &&
         name[1].find_first_of("/.") != std::string::npos && ParseFileFormat(name[0]);
}

// Such a name is read_files with Spark's defaults.
ReadFilesCall AsCall(const QualifiedName& name) {
  ReadFilesCall call{{name.parts[1], name.span}};
  const auto set = [&](std::string key, std::string value) {
    call.options.push_back({{std::move(key), name.span}, {std::move(value), name.span}});
  };
  set("format", name.parts[0]);
  set("schemaEvolutionMode", "none");
  if (ParseFileFormat(name.parts[0]) == FileFormat::kCsv) {
    set("header", "false");
    set("inferSchema", "false");
  }
  return call;
}

Result<ReadFilesCall> BindCall(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  const auto* table = std::get_if<Relation::Table>(&relation.form);
  return table != nullptr ? AsCall(table->name) : BindReadFilesCall(context, source, CallOf(relation));
}

Result<BoundQuery> Scan(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  return ScanFiles(context, source, TRY(BindCall(context, source, relation)));
}

Result<SourceMarks> MarkFiles(const PlanContext& context, const Input& input, const SourceMarks& known) {
  // Listing is the same for all formats, and this one has no options of its own.
  constexpr FileFormat kAny = FileFormat::kBinaryFile;
  Monitor silent;
  if (!input.relation.streams) {
    ReadFilesCall call = TRY(BindCall(context, input.source, input.relation));
    TRY(TakeFormat(input.source, call.options));
    const ReadOptions options =
        TRY(BindReadOptions(context.With(silent), input.source, call.path.span, {.format = kAny}, call.options));
    return MarkFinishedFiles(context, call.path.text, options, known);
  }
  const FileStreamCall call = TRY(BindFileStream(context, input.source, input.relation));
  const ReadOptions options = TRY(BindStreamReadOptions(context.With(silent), input.source, call, kAny));
  std::vector<std::string> archives;
  if (call.stream.move_destination) archives.push_back(*call.stream.move_destination);
  return MarkFinishedFiles(context, call.read.path.text, options, known, std::move(archives));
}

Status PrepareSftp(const Resolver& /*resolver*/, Connection& connection) {
  TRY(SftpSettings::Of(connection.options));
  return {};
}

}  // namespace

const SourceKind& FilesKind() {
  static const SourceKind kKind{
      .functions = {"read_files", "cloud_files"},
      .reads_name = NamesFiles,
      .scan = Scan,
      .describe_stream = DescribeFileStream,
      .open_stream = OpenFileStream,
      .mark_contents = MarkFiles,
      .connection_types = {{"sftp", "host user", kOptionalSftpOptions,
                            "host port user key_fingerprint enforce_host_key_fingerprint settle_seconds",
                            PrepareSftp}}};
  return kKind;
}

}  // namespace lakeload
