#include "sources/log/readers.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/block_hash.h"
#include "base/text.h"
#include "catalog/attributes.h"
#include "catalog/secrets.h"
#include "storage/path.h"

namespace lakeload {
namespace {

// The JSON of a connection's property, whose key is the reader's name.
struct Note {
  int version = 1;
  std::string pipeline;
  // Relative if it lies in the warehouse, which may move.
  std::string state_file;
  bool is_in_table = false;
  std::string slot;
  std::string publication;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Note, version, pipeline, state_file, is_in_table, slot, publication)

Result<std::map<std::string, Note>> NotesOf(Catalog& catalog, const FullName& connection) {
  return Catching("CATALOG_DAMAGED", "A connection's readers are damaged", [&] -> Result<std::map<std::string, Note>> {
    std::map<std::string, Note> notes;
    for (const auto& [name, text] :
         TRY(ReadAttributes(catalog, {ObjectKind::kConnection, connection}, AttributeKind::kProperty)))
      notes[name] = nlohmann::json::parse(text).get<Note>();
    return notes;
  });
}

// For a message. Empty if it is gone.
Result<std::string> OwnerOf(Catalog& catalog, const Note& note) {
  if (!note.pipeline.empty()) {
    const std::vector<CatalogObject> pipelines = TRY(catalog.List(ObjectKind::kIngestionPipeline, {}));
    const auto found = std::ranges::find(pipelines, note.pipeline, &CatalogObject::credential);
    return found == pipelines.end() ? "" : "The ingestion pipeline " + SpellName(found->name);
  }
  const std::string file = catalog.PathOf(note.state_file);
  const std::vector<CatalogObject> tables = TRY(catalog.Holding(file));
  // A file that cannot be looked at, as in a bucket, may well be there.
  const Result<std::optional<FileInfo>> found = catalog.storage().Stat(file);
  if ((note.is_in_table && tables.empty()) || (found && !*found)) return "";
  return note.is_in_table ? "The table " + SpellName(tables[0].name)
                          : Format("The stream with the checkpoint {}", ParentPath(file));
}

Status Remove(const PlanContext& context, const CatalogObject& object, const std::string& name, const Note& note) {
  Catalog& catalog = context.resolver.catalog();
  const Connection connection = TRY(ReadConnection(catalog.warehouse(), object));
  // Only PostgreSQL keeps anything for a reader, and a user's own slot stays.
  if (connection.type == "postgresql" && note.slot.empty()) {
    const std::unique_ptr<ChangeLog> log = TRY(OpenChangeLog(context, connection, {name, note.slot, note.publication}));
    TRY(log->Lock());
    TRY(log->Remove());
  }
  if (!note.pipeline.empty()) TRY(catalog.storage().Delete(catalog.PathOf(note.state_file)));
  return ChangeAttributes(catalog, {object.kind, object.name}, AttributeKind::kProperty, {}, {name});
}

Status RemoveOrphansOf(const PlanContext& context, const CatalogObject& connection, std::string_view folder) {
  Catalog& catalog = context.resolver.catalog();
  for (const auto& [name, note] : TRY(NotesOf(catalog, connection.name))) {
    if (!folder.empty() && !IsWithin(catalog.PathOf(note.state_file), folder)) continue;
    if (!TRY(OwnerOf(catalog, note)).empty()) continue;
    if (const Status removed = Remove(context, connection, name, note); !removed) {
      context.monitor.Notice(Format(
          "The server may still have the slot and the publication {0}, and keeps its log for them. The next DROP "
          "tries again. Or run there: SELECT pg_drop_replication_slot('{0}'); DROP PUBLICATION {0}. {1}",
          name, removed.error().message));
    }
  }
  return {};
}

}  // namespace

std::string LogReader::NameFor(std::string_view id) { return Format("lakeload_{:016x}", HashBlock(id)); }

Status NoteReader(Catalog& catalog, const LogReader& reader) {
  const std::string& file = reader.state_file;
  const std::vector<CatalogObject> holders = TRY(catalog.Holding(file));
  const Note note{
      .pipeline = reader.pipeline,
      .state_file = std::string(IsWithin(file, catalog.warehouse()) ? RelativePath(file, catalog.warehouse()) : file),
      .is_in_table = !holders.empty() && holders[0].kind == ObjectKind::kTable,
      .slot = reader.options.slot,
      .publication = reader.options.publication};
  const AttributeOwner owner{ObjectKind::kConnection, {reader.connection.name}};
  const std::string text = nlohmann::json(note).dump();
  if (TRY(ReadAttributes(catalog, owner, AttributeKind::kProperty))[reader.options.reader] == text) return {};
  return ChangeAttributes(catalog, owner, AttributeKind::kProperty, {{reader.options.reader, text}});
}

void RemoveOrphanedReaders(const PlanContext& context, std::string_view folder) {
  const Status done = [&] -> Status {
    for (const CatalogObject& connection : TRY(context.resolver.catalog().List(ObjectKind::kConnection, {})))
      TRY(RemoveOrphansOf(context, connection, folder));
    return {};
  }();
  if (!done) context.monitor.Notice("Cannot look for slots that nobody reads. " + done.error().message);
}

Status CheckHasNoReaders(Catalog& catalog, const FullName& connection) {
  for (const auto& [name, note] : TRY(NotesOf(catalog, connection))) {
    if (const std::string owner = TRY(OwnerOf(catalog, note)); !owner.empty())
      return Fail("DEPENDENT_OBJECTS_EXIST", "{} follows the log of {}. Drop that first.", owner,
                  SpellName(connection));
  }
  return {};
}

}  // namespace lakeload
