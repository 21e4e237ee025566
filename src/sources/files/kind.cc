#include "plan/reader_call.h"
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

Result<BoundQuery> Scan(const PlanContext& context, const SqlSource& source, const Relation& relation) {
  const auto* table = std::get_if<Relation::Table>(&relation.form);
  return ScanFiles(context, source,
                   table != nullptr ? AsCall(table->name) : TRY(BindReadFilesCall(context, source, CallOf(relation))));
}

}  // namespace

const SourceKind& FilesKind() {
  static const SourceKind kKind{.functions = {"read_files", "cloud_files"},
                                .reads_name = NamesFiles,
                                .scan = Scan,
                                .describe_stream = DescribeFileStream,
                                .open_stream = OpenFileStream};
  return kKind;
}

}  // namespace lakeload
