#include "catalog/catalog.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/random.h"
#include "base/text.h"
#include "catalog/sqlite_file.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kDeleteObject = "DELETE FROM objects WHERE kind = ? AND parent = ? AND name = ?";
constexpr std::string_view kDeleteTrash = "DELETE FROM trash WHERE location = ?";
constexpr std::string_view kOverlap = "INVALID_PARAMETER_VALUE.LOCATION_OVERLAP";

// For a view's schema and columns.
std::string EncodeList(std::vector<std::string> items) {
  for (std::string& item : items) item = PercentEncode(item, "_");
  return Join(items, ",");
}

std::vector<std::string> DecodeList(std::string_view text) {
  std::vector<std::string> items;
  if (!text.empty()) std::ranges::transform(Split(text, ','), std::back_inserter(items), PercentDecode);
  return items;
}

struct KindFacts {
  std::string_view name;
  ErrorClass not_found = "";
  /// Where the managed ones lie in the warehouse.
  std::string_view folder;
};

// In the order of ObjectKind.
constexpr auto kKinds = std::to_array<KindFacts>({{"catalog", "NO_SUCH_CATALOG_EXCEPTION"},
                                                  {"schema", "SCHEMA_NOT_FOUND"},
                                                  {"table", kTableNotFound, "tables"},
                                                  {"volume", "UC_VOLUME_NOT_FOUND", "volumes"},
                                                  {"external location", "EXTERNAL_LOCATION_DOES_NOT_EXIST"},
                                                  {"storage credential", "STORAGE_CREDENTIAL_DOES_NOT_EXIST"},
                                                  {"connection", "CONNECTION_NOT_FOUND"},
                                                  {"secret scope", "SECRET_SCOPE_NOT_FOUND"},
                                                  {"ingestion pipeline", "INGESTION_PIPELINE_NOT_FOUND"},
                                                  {"metastore"}});

const KindFacts& FactsOf(ObjectKind kind) { return kKinds.at(std::to_underlying(kind)); }

FullName ParentOf(const FullName& name) { return {name.begin(), name.end() - 1}; }

// The primary key.
std::vector<std::string> RowKey(ObjectKind kind, const FullName& name) {
  return {std::string(KindName(kind)), Join(ParentOf(name), "."), name.back()};
}

// What is managed is relative to the warehouse, so that one that is moved or copied has its own tables.
std::string Stored(std::string_view warehouse, std::string_view path) {
  const std::string_view relative = IsWithin(path, warehouse) ? RelativePath(path, warehouse) : path;
  return std::string(relative.starts_with("volumes/") || relative.starts_with("tables/") ? relative : path);
}

bool Overlap(std::string_view one, std::string_view other) { return IsWithin(one, other) || IsWithin(other, one); }

}  // namespace

std::string_view KindName(ObjectKind kind) { return FactsOf(kind).name; }

ObjectKind KindNamed(std::string_view name) {
  return static_cast<ObjectKind>(std::ranges::find(kKinds, name, &KindFacts::name) - kKinds.begin());
}

Failure AlreadyExists(const CatalogObject& object) {
  const std::string_view kind = KindName(object.kind);
  return Fail(Format("{}_ALREADY_EXISTS", ReplaceAll(ToUpper(kind), " ", "_")).c_str(),
              "The {} {} already exists. Add IF NOT EXISTS to accept that.", kind, SpellName(object.name));
}

Result<std::unique_ptr<Catalog>> Catalog::Open(Env env, std::string_view warehouse) {
  if (IsUrl(warehouse)) {
    return Fail(
        "UNSUPPORTED_STORAGE",
        "The warehouse holds a database, so it has to be on a disk. Put tables and volumes in a bucket with LOCATION.");
  }
  std::string folder = TRY(env.storage.Canonical(warehouse));
  TRY(env.storage.CreateFolder(folder));
  std::unique_ptr<SqliteFile> database = TRY(SqliteFile::Open(JoinPath(folder, "catalog.sqlite")));
  auto catalog = std::make_unique<Catalog>(env, std::move(folder), std::move(database));
  TRY(catalog->SetUp());
  return catalog;
}

Catalog::Catalog(Env env, std::string warehouse, std::unique_ptr<SqliteFile> database)
    : env_(env), warehouse_(std::move(warehouse)), database_(std::move(database)) {}

Catalog::~Catalog() = default;

CatalogObject Catalog::ObjectOf(const Row& row) const {
  CatalogObject object;
  object.kind = KindNamed(row[0].text());
  object.name = NameOfKey(row[1].text());
  object.name.push_back(row[2].text());
  if (!row[3].text().empty()) object.location = PathOf(row[3].text());
  object.external = row[4].integer() != 0;
  object.comment = row[5].text();
  object.created_millis = row[6].integer();
  if (!row[7].text().empty())
    object.view = {object.name, row[7].text(), DecodeList(row[8].text()), DecodeList(row[9].text()),
                   {},          row[10].text()};
  object.owner = row[10].text();
  object.credential = row[11].text();
  object.queue = row[12].text();
  return object;
}

Result<std::vector<CatalogObject>> Catalog::Select(std::string_view condition,
                                                   const std::vector<std::string>& arguments) {
  const std::string query = Format("SELECT * FROM objects WHERE {} ORDER BY parent, name", condition);
  std::vector<CatalogObject> objects;
  for (const Row& row : TRY(database_->Run(query, arguments))) objects.push_back(ObjectOf(row));
  return objects;
}

// A new catalog starts with the schema `default`.
Status Catalog::Insert(const CatalogObject& object) {
  std::vector<std::string> values = RowKey(object.kind, object.name);
  const ViewDefinition view = object.view.value_or(ViewDefinition());
  values.insert(values.end(),
                {Stored(warehouse_, object.location), object.external ? "1" : "0", object.comment,
                 std::to_string(object.created_millis != 0 ? object.created_millis : env_.clock.NowMillis()), view.sql,
                 EncodeList(view.schema), EncodeList(view.columns), object.owner, object.credential, object.queue});
  TRY(database_->Run("INSERT INTO objects VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values));
  if (object.kind != ObjectKind::kCatalog || object.created_millis != 0) return {};
  return Insert({.kind = ObjectKind::kSchema, .name = {object.name[0], "default"}, .owner = object.owner});
}

Result<std::optional<CatalogObject>> Catalog::Find(ObjectKind kind, const FullName& name) {
  std::vector<CatalogObject> found = TRY(Select("kind = ? AND parent = ? AND name = ?", RowKey(kind, name)));
  if (found.empty()) return std::nullopt;
  return std::move(found[0]);
}

Result<CatalogObject> Catalog::Get(ObjectKind kind, const FullName& name) {
  if (std::optional<CatalogObject> found = TRY(Find(kind, name))) return *std::move(found);
  Result<std::vector<CatalogObject>> siblings = List(kind, ParentOf(name));
  std::string hint;
  if (siblings) {
    std::vector<std::string> names;
    for (const CatalogObject& sibling : *siblings) names.push_back(sibling.name.back());
    hint = Suggestion(name.back(), names);
  } else if (kind == ObjectKind::kTable) {
    // As on Databricks, a table's error has its own class whichever part of the name is wrong.
    hint = " " + siblings.error().message;
  } else {
    return Failure(std::move(siblings).error());
  }
  if (hint.empty()) hint = Format(" Create it with CREATE {}.", ToUpper(KindName(kind)));
  return Fail(FactsOf(kind).not_found, "The {} {} cannot be found.{}", KindName(kind), SpellName(name), hint);
}

Status Catalog::CheckContainer(const FullName& name) {
  if (!name.empty()) TRY(Get(name.size() == 1 ? ObjectKind::kCatalog : ObjectKind::kSchema, name));
  return {};
}

Result<std::vector<CatalogObject>> Catalog::List(ObjectKind kind, const FullName& parent) {
  TRY(CheckContainer(parent));
  return Select("kind = ? AND parent = ?", {std::string(KindName(kind)), Join(parent, ".")});
}

Result<std::vector<CatalogObject>> Catalog::ExternalObjects() {
  constexpr std::string_view kOutside =
      "kind IN ('table', 'volume') AND location != '' AND (external OR location NOT LIKE kind || 's/%')";
  std::vector<CatalogObject> objects = TRY(Select(kOutside, {}));
  for (const Row& row : TRY(database_->Run(Format("SELECT * FROM dropped WHERE {}", kOutside))))
    objects.push_back(ObjectOf(row));
  return objects;
}

Result<std::vector<CatalogObject>> Catalog::Holding(const std::string& path) {
  std::vector<std::string> keys;
  for (std::string_view folder = path; folder.size() > 1 && keys.size() < 1000; folder = ParentPath(folder))
    keys.push_back(Stored(warehouse_, folder));
  return Select(Format("location IN ({}) AND kind IN ('table', 'volume')",
                       Join(std::vector<std::string>(keys.size(), "?"), ", ")),
                keys);
}

Status Catalog::CheckNewLocation(const CatalogObject& location) {
  const std::string& url = location.location;
  if (Overlap(url, warehouse_)) return Fail(kOverlap, "{} overlaps the warehouse. Choose another folder.", url);
  for (const CatalogObject& other : TRY(List(ObjectKind::kLocation, {}))) {
    if (!location.queue.empty() && location.queue == other.queue)
      return Fail(kOverlap, "The external location {} has that queue, and would take its messages.",
                  SpellName(other.name));
    if (Overlap(url, other.location))
      return Fail(kOverlap, "{} overlaps the external location {}. Choose another.", url, SpellName(other.name));
  }
  for (const CatalogObject& other : TRY(Holding(url))) {
    if (other.location != url)
      return Fail(kOverlap, "{} lies inside the {} {}. Choose another.", url, KindName(other.kind),
                  SpellName(other.name));
  }
  return {};
}

Status Catalog::CheckExternalLocation(const std::string& location) {
  if (std::ranges::contains(Split(location, '/'), kManagedFolder)) {
    return Fail(kOverlap, "The location {} lies in {}, where DROP deletes the files of managed tables. Choose another.",
                location, kManagedFolder);
  }
  for (const ObjectKind kind : {ObjectKind::kTable, ObjectKind::kVolume}) {
    const std::string managed = TRY(env_.storage.Canonical(JoinPath(warehouse_, FactsOf(kind).folder)));
    if (Overlap(location, managed)) {
      return Fail(kOverlap, "The location {} overlaps {}, where DROP deletes the files of managed {}s. Choose another.",
                  location, managed, KindName(kind));
    }
  }
  for (const CatalogObject& other : TRY(ExternalObjects())) {
    if (Overlap(location, other.location)) {
      return Fail(kOverlap, "The location {} overlaps {}, that of the {} {}. Choose another.", location, other.location,
                  KindName(other.kind), SpellName(other.name));
    }
  }
  return {};
}

Status Catalog::CheckFolder(const CatalogObject& object) {
  if (object.location.empty()) return {};
  if (object.kind == ObjectKind::kLocation) return CheckNewLocation(object);
  if (object.kind > ObjectKind::kSchema && object.external) return CheckExternalLocation(object.location);
  if (IsWithin(object.location, warehouse_) && object.kind > ObjectKind::kSchema) return {};
  // Managed files must not come within the reach of another object's privileges, or of its VACUUM.
  const std::vector<CatalogObject> holders = TRY(Holding(object.location));
  if (holders.empty()) return {};
  return Fail(kOverlap, "The location {} lies inside the {} {}. Choose another.", object.location,
              KindName(holders[0].kind), SpellName(holders[0].name));
}

Result<bool> Catalog::Create(CatalogObject object, const std::function<Status(const std::string&)>& prepare) {
  if (object.location.empty() && !object.view && !FactsOf(object.kind).folder.empty())
    object.location = TRY(NewManagedFolder(object.kind, object.name));
  bool created = false;
  TRY(database_->Transact([&]() -> Status {
    TRY(CheckContainer(ParentOf(object.name)));
    if (TRY(Find(object.kind, object.name))) return {};
    TRY(CheckFolder(object));
    if (prepare) TRY(prepare(TRY(env_.storage.Canonical(object.location))));
    created = true;
    TRY(database_->Run(kDeleteTrash, {Stored(warehouse_, object.location)}));
    return Insert(object);
  }));
  return created;
}

Result<std::string> Catalog::NewManagedFolder(ObjectKind kind, const FullName& name) {
  std::string root = warehouse_;
  for (const ObjectKind parent : {ObjectKind::kCatalog, ObjectKind::kSchema}) {
    const std::optional<CatalogObject> found =
        TRY(Find(parent, {name.begin(), name.begin() + static_cast<ptrdiff_t>(NameLength(parent))}));
    if (found && !found->location.empty()) root = JoinPath(found->location, kManagedFolder);
  }
  return JoinPath(JoinPath(root, FactsOf(kind).folder), NewUuid());
}

Status Catalog::Update(const FullName& name, const CatalogObject& changed) {
  return database_->Transact([&]() -> Status {
    const CatalogObject held = TRY(Get(changed.kind, name));
    if (held.is_file_table() && !changed.view) {
      // CONVERT TO DELTA gives it a folder.
      TRY(CheckFolder(changed));
    } else if (held.location != changed.location) {
      return Fail("CONCURRENT_QUERY", "Another process has just replaced {}. Try again.", SpellName(name));
    }
    TRY(CheckContainer(ParentOf(changed.name)));
    TRY(database_->Run(kDeleteObject, RowKey(changed.kind, name)));
    if (TRY(Find(changed.kind, changed.name))) {
      return Fail("TABLE_OR_VIEW_ALREADY_EXISTS", "The name {} is taken.", SpellName(changed.name));
    }
    const std::vector<std::string> names = {std::string(KindName(changed.kind)), NameKey(name), NameKey(changed.name)};
    for (const char* change :
         {"UPDATE grants SET object = ?3 WHERE kind = ?1 AND object = ?2",
          "UPDATE attributes SET object = ?3 WHERE kind = ?1 AND object = ?2",
          "UPDATE OR REPLACE lineage SET target = ?3 WHERE ?1 = 'table' AND target = ?2",
          "UPDATE OR REPLACE lineage SET source = ?3 WHERE source_type = upper(?1) AND source = ?2"})
      TRY(database_->Run(change, names));
    return Insert(changed);
  });
}

Result<std::vector<CatalogObject>> Catalog::Contents(ObjectKind kind, const FullName& name) {
  if (kind != ObjectKind::kCatalog && kind != ObjectKind::kSchema) return std::vector<CatalogObject>();
  // '/' is the character after '.'.
  return Select("parent = ?1 OR (parent > ?1 || '.' AND parent < ?1 || '/')", {Join(name, ".")});
}

// The next object of that name starts with no grant, no tag and no lineage.
Status Catalog::ForgetName(const CatalogObject& object) {
  TRY(database_->Run(kDeleteObject, RowKey(object.kind, object.name)));
  for (const char* rows : {"grants WHERE kind = ?1 AND object = ?2", "attributes WHERE kind = ?1 AND object = ?2",
                           "lineage WHERE (?1 = 'table' AND target = ?2) OR (source_type = upper(?1) AND source = ?2)"})
    TRY(database_->Run(Format("DELETE FROM {}", rows), {std::string(KindName(object.kind)), NameKey(object.name)}));
  return {};
}

Result<bool> Catalog::Drop(ObjectKind kind, const FullName& name, bool cascade, bool purges) {
  bool dropped = false;
  TRY(database_->Transact([&]() -> Status {
    const std::optional<CatalogObject> target = TRY(Find(kind, name));
    if (!target) return {};
    std::vector<CatalogObject> objects = TRY(Contents(kind, name));
    const auto held = std::ranges::find_if(objects, [&](const CatalogObject& object) {
      return object.kind != ObjectKind::kSchema || object.name.back() != "default";
    });
    if (!cascade && held != objects.end()) {
      return Fail(Format("{}_NOT_EMPTY", ToUpper(KindName(kind))).c_str(),
                  "The {} {} holds the {} {}. Add CASCADE to drop all in it.", KindName(kind), SpellName(name),
                  KindName(held->kind), SpellName(held->name));
    }
    // Without it, what depends on it would be reached with the server's own credentials.
    std::vector<CatalogObject> users;
    if (kind == ObjectKind::kCredential) users = TRY(Select("kind = 'external location' AND credential = ?", name));
    if (kind == ObjectKind::kLocation)
      users = TRY(Select("kind != 'external location' AND instr(location || '/', ? || '/') = 1", {target->location}));
    if (!users.empty()) {
      return Fail("DEPENDENT_OBJECTS_EXIST", "The {} {} needs the {} {}. Drop that first.", KindName(users[0].kind),
                  SpellName(users[0].name), KindName(kind), SpellName(name));
    }
    objects.push_back(*target);
    for (const CatalogObject& object : objects) {
      if (!object.external && !object.location.empty()) TRY(purges ? Trash(object.location) : KeepDropped(object));
      TRY(ForgetName(object));
    }
    dropped = true;
    return {};
  }));
  return dropped;
}

Status Catalog::Trash(const std::string& location) {
  TRY(database_->Run("INSERT INTO trash VALUES (?)", {Stored(warehouse_, location)}));
  return {};
}

Status Catalog::EmptyTrash(const std::function<bool(const std::string&)>& is_being_filled) {
  TRY(TrashExpired());
  Status outcome;
  std::vector<std::string> deleted;
  for (const Row& row : TRY(database_->Run("SELECT location FROM trash"))) {
    if (is_being_filled && is_being_filled(PathOf(row[0].text()))) continue;
    // It may have got its name since the first look.
    if (TRY(database_->Run("SELECT 1 FROM trash WHERE location = ?", {row[0].text()})).empty()) continue;
    if (Status status = env_.storage.DeleteTree(PathOf(row[0].text()))) {
      deleted.push_back(row[0].text());
    } else {
      outcome = std::move(status);
    }
  }
  if (deleted.empty()) return outcome;
  TRY(database_->Transact([&]() -> Status {
    for (const std::string& key : deleted) TRY(database_->Run(kDeleteTrash, {key}));
    return {};
  }));
  return outcome;
}

std::string Catalog::KeyOf(std::string_view path) const {
  // Such a key starts with no `/` and no scheme, which tells it from any canonical path. Only volumes get one, as
  // their random folder names keep it apart from the keys of other warehouses.
  const std::string_view relative = IsWithin(path, warehouse_) ? RelativePath(path, warehouse_) : path;
  return std::string(relative.starts_with("volumes/") ? relative : path);
}

std::string Catalog::PathOf(std::string_view key) const {
  return key.starts_with('/') || key.contains("://") ? std::string(key) : JoinPath(warehouse_, key);
}

}  // namespace lakeload
