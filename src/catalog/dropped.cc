// Managed tables and volumes between their DROP and their expiry.

#include "catalog/catalog.h"
#include "catalog/sqlite_file.h"
#include "storage/path.h"
#include "types/calendar.h"

namespace lakeload {

std::string Catalog::ExpiryMillis() const {
  return std::to_string(env_.clock.NowMillis() - kDroppedRetentionDays * kMicrosPerDay / 1000);
}

Status Catalog::KeepDropped(const CatalogObject& object) {
  const std::string id(FileName(object.location));
  const std::string kind(KindName(object.kind));
  TRY(database_->Run(
      "INSERT INTO dropped SELECT *, ?, ? FROM objects WHERE kind = ? AND parent = ? AND name = ?",
      {id, std::to_string(env_.clock.NowMillis()), kind, NameKey({object.name[0], object.name[1]}), object.name[2]}));
  TRY(database_->Run(
      "INSERT INTO dropped_grants SELECT ?, principal, privilege FROM grants WHERE kind = ? AND object = ?",
      {id, kind, NameKey(object.name)}));
  TRY(database_->Run("UPDATE attributes SET kind = 'dropped', object = ? WHERE kind = ? AND object = ?",
                     {id, kind, NameKey(object.name)}));
  return {};
}

Status Catalog::ForgetDropped(const std::string& id) {
  TRY(database_->Run("DELETE FROM dropped WHERE id = ?", {id}));
  TRY(database_->Run("DELETE FROM dropped_grants WHERE id = ?", {id}));
  TRY(database_->Run("DELETE FROM attributes WHERE kind = 'dropped' AND object = ?", {id}));
  return {};
}

Result<std::vector<DroppedObject>> Catalog::Dropped(ObjectKind kind) {
  std::vector<DroppedObject> all;
  for (const Row& row : TRY(database_->Run(
           "SELECT * FROM dropped WHERE kind = ? AND dropped_millis > ? ORDER BY dropped_millis DESC, rowid DESC",
           {std::string(KindName(kind)), ExpiryMillis()}))) {
    DroppedObject& dropped = all.emplace_back(ObjectOf(row), row[row.size() - 2].text(), row.back().integer());
    for (const Row& grant : TRY(database_->Run(
             "SELECT principal FROM dropped_grants WHERE id = ? AND privilege = 'MANAGE'", {dropped.id})))
      dropped.managers.push_back(grant[0].text());
  }
  return all;
}

Result<bool> Catalog::Undrop(const DroppedObject& dropped) {
  bool restored = false;
  TRY(database_->Transact([&]() -> Status {
    const std::vector<Row> kept = TRY(database_->Run("SELECT * FROM dropped WHERE id = ?", {dropped.id}));
    if (kept.empty()) return {};
    const CatalogObject object = ObjectOf(kept[0]);
    TRY(CheckContainer({object.name[0], object.name[1]}));
    if (TRY(Find(object.kind, object.name))) {
      const bool is_table = object.kind == ObjectKind::kTable;
      return Fail(is_table ? "TABLE_OR_VIEW_ALREADY_EXISTS" : "VOLUME_ALREADY_EXISTS",
                  "The name {} is taken. {} first.", SpellName(object.name),
                  is_table ? "Give that table another with ALTER TABLE ... RENAME TO"
                           : "Drop that volume, and name this one WITH ID,");
    }
    TRY(Insert(object));
    TRY(database_->Run(
        "INSERT OR IGNORE INTO grants SELECT ?, ?, principal, privilege FROM dropped_grants WHERE id = ?",
        {std::string(KindName(object.kind)), NameKey(object.name), dropped.id}));
    TRY(database_->Run("UPDATE attributes SET kind = ?, object = ? WHERE kind = 'dropped' AND object = ?",
                       {std::string(KindName(object.kind)), NameKey(object.name), dropped.id}));
    restored = true;
    return ForgetDropped(dropped.id);
  }));
  return restored;
}

Status Catalog::TrashExpired() {
  const auto expired = [&] {
    return database_->Run("SELECT id, location FROM dropped WHERE dropped_millis <= ?", {ExpiryMillis()});
  };
  // Mostly there is none, and then no need for the lock.
  if (TRY(expired()).empty()) return {};
  return database_->Transact([&]() -> Status {
    for (const Row& row : TRY(expired())) {
      TRY(Trash(PathOf(row[1].text())));
      TRY(ForgetDropped(row[0].text()));
    }
    return {};
  });
}

}  // namespace lakeload
