#include "catalog/resolver.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "catalog/authority.h"
#include "catalog/principals.h"
#include "catalog/secrets.h"
#include "storage/path.h"

namespace lakeload {
namespace {

constexpr std::string_view kVolumes = "/Volumes";
constexpr std::string_view kBadVolumePath = "INVALID_VOLUME_PATH";

// What follows `/Volumes` in a path that starts with it.
std::optional<std::string_view> VolumePart(std::string_view text) {
  if (text.starts_with("dbfs:")) text.remove_prefix(5);
  while (text.starts_with("//")) text.remove_prefix(1);
  if (!IsWithin(text, kVolumes)) return std::nullopt;
  return text.substr(kVolumes.size());
}

// The names in the path, with `.` and `..` applied. The first three name the volume.
Result<std::vector<std::string>> VolumeSteps(std::string_view path) {
  const size_t volume_steps = NameLength(ObjectKind::kVolume);
  std::vector<std::string> steps;
  for (const std::string_view step : Split(path, '/')) {
    if (step == "..") {
      if (steps.size() <= volume_steps) return Fail(kBadVolumePath, "A path cannot leave its volume through `..`.");
      steps.pop_back();
    } else if (!step.empty() && step != ".") {
      steps.emplace_back(steps.size() < volume_steps ? ToLower(step) : step);
    }
  }
  if (steps.size() < volume_steps) {
    return Fail(
        kBadVolumePath,
        "A volume's path starts with /Volumes/catalog/schema/volume. For a local folder, write file:/Volumes/...");
  }
  return steps;
}

// The path with the folder of the longest mount that it lies in. LAKELOAD_MOUNTS is `FROM=TO;FROM=TO`.
Result<std::string> Mounted(std::string_view text) {
  const auto in_dbfs = [](std::string_view path) {
    if (path.starts_with("dbfs:") || IsWithin(path, "/dbfs")) path.remove_prefix(5);
    while (path.starts_with("//")) path.remove_prefix(1);
    return path.substr(0, path.find_last_not_of('/') + 1);
  };
  const std::string_view path = in_dbfs(text);
  // A mount of all DBFS takes only the paths that cannot be meant for this machine's own folders.
  const bool is_dbfs =
      text.starts_with("dbfs:") ||
      std::ranges::any_of(Split("/dbfs /mnt /FileStore /databricks-datasets", ' '), std::bind_front(IsWithin, text));
  const char* mounts = std::getenv("LAKELOAD_MOUNTS");  // NOLINT(concurrency-mt-unsafe)
  std::optional<std::pair<std::string_view, std::string_view>> best;
  for (const std::string_view mount : Split(mounts != nullptr ? mounts : "", ';')) {
    if (mount.empty()) continue;
    const size_t equals = mount.find('=');
    if (equals == 0 || equals == std::string_view::npos || equals + 1 == mount.size())
      return Fail("INVALID_PATH", "LAKELOAD_MOUNTS is a list such as /mnt/raw=s3://bucket/raw;dbfs:/=/data.");
    const std::string_view from = in_dbfs(mount.substr(0, equals));
    if ((from.empty() ? is_dbfs : IsWithin(path, from)) && (!best || from.size() >= best->first.size()))
      best.emplace(from, mount.substr(equals + 1));
  }
  if (best)
    return Format("{}{}", best->second.substr(0, best->second.find_last_not_of('/') + 1),
                  path.substr(best->first.size()));
  if (!text.starts_with("dbfs:")) return std::string(text);
  return Fail("INVALID_PATH", "Say where this path of DBFS lies, as with --mount dbfs:/=FOLDER or LAKELOAD_MOUNTS.");
}

}  // namespace

std::string EventLogName(std::string_view pipeline) {
  return Format("{}events_{}", kHiddenTablePrefix, ToLower(PercentEncode(ToLower(pipeline), "_-")));
}

std::string PrivateTableName(std::string_view pipeline, std::string_view table) {
  return Format("{}private_{}_{}", kHiddenTablePrefix, ToLower(PercentEncode(ToLower(pipeline), "_-")), table);
}

Resolver::Resolver(Catalog& catalog, Authority* authority)
    : catalog_(catalog), authority_(authority), principal_(authority != nullptr ? authority->user() : kAdministrator) {}

Status Resolver::Require(ObjectKind kind, const FullName& name, std::string_view privilege) const {
  return authority_->Require(principal_, kind, name, privilege);
}

Status Resolver::RequireToCreate(const FullName& name, std::string_view privilege) const {
  TRY(authority_->RequireParents(principal_, name));
  const ObjectKind inner = name.size() == 2 ? ObjectKind::kCatalog : ObjectKind::kSchema;
  return Require(name.size() == 1 ? ObjectKind::kMetastore : inner, {name.begin(), name.end() - 1}, privilege);
}

Status Resolver::RequireAdministrator(std::string_view action) const {
  return authority_ != nullptr ? authority_->RequireAdministrator(principal_, action) : Status();
}

Result<std::optional<ExternalLocation>> Resolver::LocationOf(const std::string& path) const {
  return authority_ != nullptr ? authority_->LocationOf(path) : std::nullopt;
}

void Resolver::RecordLineage(int64_t now_micros, const Monitor& monitor) const {
  const Status recorded = authority_ != nullptr ? authority_->RecordLineage(now_micros) : Status();
  if (!recorded) monitor.Notice("The lineage was not recorded. " + recorded.error().message);
}

std::function<Status()> Resolver::RecheckPrivileges() const {
  if (authority_ != nullptr) return authority_->Recheck();
  return [] { return Status(); };
}

Status Resolver::MakeCurrent(ObjectKind kind, const QualifiedName& name) {
  Result<CatalogObject> found = Get(kind, name);
  if (!found && kind == ObjectKind::kSchema && Get(ObjectKind::kCatalog, name)) {
    found.error().message += Format(" For the catalog, write USE CATALOG {}.", SpellName(name.parts));
  }
  const FullName full = TRY(std::move(found)).name;
  if (authority_ != nullptr) TRY(Require(kind, full, kind == ObjectKind::kCatalog ? "USE CATALOG" : "USE SCHEMA"));
  current_schema_ = full;
  if (kind == ObjectKind::kCatalog) current_schema_.emplace_back("default");
  return {};
}

void Resolver::Follow(const Resolver& other) {
  current_schema_ = other.current_schema_;
  *temporary_views_ = *other.temporary_views_;
}

Result<std::optional<std::string>> Resolver::BareName(const QualifiedName& name) const {
  if (name.parts.size() == 2 && EqualsIgnoreCase(name.parts[0], "global_temp")) {
    // They are temporary views too, whose names start so.
    std::string global = std::string(kGlobalViewPrefix) + ToLower(name.parts[1]);
    if (temporary_views_->contains(global)) return global;
  }
  // In a stored query, LIVE.name is how pipelines spell one of their own.
  const bool is_live = name.parts.size() == 2 && !enclosing_.empty() && EqualsIgnoreCase(name.parts[0], "live") &&
                       !TRY(catalog_.Find(ObjectKind::kSchema, {current_schema_[0], "live"}));
  return name.parts.size() == 1 || is_live ? std::optional(ToLower(name.parts.back())) : std::nullopt;
}

Result<FullName> Resolver::Qualify(ObjectKind kind, const QualifiedName& name) const {
  const size_t length = NameLength(kind);
  if (name.parts.size() > length) {
    return Fail("IDENTIFIER_TOO_MANY_NAME_PARTS", "The name of a {} has at most {} part{}.", KindName(kind), length,
                length == 1 ? "" : "s");
  }
  if (const std::optional<std::string> bare = kind == ObjectKind::kTable ? TRY(BareName(name)) : std::nullopt) {
    if (private_tables_.contains(*bare)) return private_tables_.at(*bare);
    if (name.parts.size() > 1) return Qualify(kind, {{*bare}});
  }
  FullName full = current_schema_;
  full.resize(length - name.parts.size());
  for (const std::string& part : name.parts) {
    if (!IsValidObjectName(part)) {
      return Fail("INVALID_SCHEMA_OR_RELATION_NAME",
                  "Each part of a {}'s name has 1 to 255 characters, and no space, dot, slash or control character.",
                  KindName(kind));
    }
    full.push_back(ToLower(part));
  }
  return full;
}

// A suggestion would tell of names that the principal may not see.
Result<CatalogObject> Resolver::Lookup(ObjectKind kind, const FullName& name) const {
  Result<CatalogObject> found = catalog_.Get(kind, name);
  if (found || authority_ == nullptr || TRY(authority_->IsAdministrator(principal_))) return found;
  TRY(authority_->RequireParents(principal_, name));
  return Fail(found.error(), "The {} {} cannot be found.", KindName(kind), SpellName(name));
}

Result<CatalogObject> Resolver::Get(ObjectKind kind, const QualifiedName& name) const {
  const FullName full = TRY(Qualify(kind, name));
  if (authority_ != nullptr) TRY(authority_->RequireParents(principal_, full));
  return Lookup(kind, full);
}

Result<CatalogObject> Resolver::GetVisible(ObjectKind kind, const QualifiedName& name) const {
  CatalogObject object = TRY(Lookup(kind, TRY(Qualify(kind, name))));
  if (!TRY(authority_->Sees(principal_, kind, object.name))) TRY(Require(kind, object.name, PrivilegesOn(kind)[0]));
  return object;
}

Result<CatalogObject> Resolver::GetManaged(ObjectKind kind, const QualifiedName& name) const {
  CatalogObject object = TRY(Lookup(kind, TRY(Qualify(kind, name))));
  TRY(Require(kind, object.name, "MANAGE"));
  return object;
}

Result<std::vector<CatalogObject>> Resolver::List(ObjectKind kind, const FullName& parent) const {
  if (!parent.empty()) TRY(GetVisible(parent.size() == 1 ? ObjectKind::kCatalog : ObjectKind::kSchema, {parent}));
  std::vector<CatalogObject> visible;
  for (CatalogObject& object : TRY(catalog_.List(kind, parent))) {
    if (TRY(authority_->Sees(principal_, kind, object.name))) visible.push_back(std::move(object));
  }
  return visible;
}

Result<bool> Resolver::IsDeltaPath(const QualifiedName& name) const {
  if (name.parts.size() != 2 || !EqualsIgnoreCase(name.parts[0], "delta")) return false;
  return !IsValidObjectName(name.parts[1]) || !TRY(catalog_.Find(ObjectKind::kSchema, {current_schema_[0], "delta"}));
}

Result<ResolvedTable> Resolver::ResolveTable(const QualifiedName& name, Use use) const {
  if (TRY(IsDeltaPath(name))) {
    ResolvedPath path = TRY(Locate(name.parts[1], use, /*as_table=*/true));
    return ResolvedTable{std::move(path.path), SpellName({"delta", path.shown})};
  }
  if (const std::optional<ViewDefinition> view = TRY(FindView(name))) {
    if (view->name.size() > 1 && TRY(Lookup(ObjectKind::kTable, view->name)).is_file_table()) {
      return Fail(
          "UNSUPPORTED_FEATURE.TABLE_OPERATION",
          "{} only reads a folder of files, and this needs a Delta table. CREATE TABLE ... AS SELECT makes one.",
          SpellName(view->name));
    }
    return Fail("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "{} is a view, and this needs a table.", SpellName(view->name));
  }
  CatalogObject table = TRY(Lookup(ObjectKind::kTable, TRY(Qualify(ObjectKind::kTable, name))));
  if (authority_ != nullptr) TRY(authority_->Permit(principal_, table, use));
  return ResolvedTable{TRY(catalog_.storage().Canonical(table.location)), SpellName(table.name), std::move(table)};
}

Result<Connection> Resolver::ResolveConnection(std::string_view name) const {
  const CatalogObject object = TRY(Get(ObjectKind::kConnection, {{std::string(name)}}));
  if (authority_ != nullptr) TRY(authority_->PermitConnection(principal_, object.name));
  Connection connection = TRY(ReadConnection(catalog_.warehouse(), object));
  if (const auto path = connection.options.find("path");
      path != connection.options.end() && connection.type == "sqlite") {
    const Resolver of_owner = InsideView({.schema = current_schema_, .owner = object.owner});
    path->second = TRY(of_owner.ResolvePath(path->second, connection.is_trusted ? Use::kNone : Use::kRead)).path;
  }
  return connection;
}

Result<std::optional<ViewDefinition>> Resolver::FindView(const QualifiedName& name) const {
  if (TRY(IsDeltaPath(name))) return std::nullopt;
  const FullName full = TRY(Qualify(ObjectKind::kTable, name));
  const auto temporary = temporary_views_->find(TRY(BareName(name)).value_or(""));
  std::optional<ViewDefinition> view;
  if (temporary != temporary_views_->end() &&
      (enclosing_.empty() || std::ranges::contains(enclosing_.back().temporary_views, temporary->first))) {
    view = temporary->second;
  } else if (std::optional<CatalogObject> object = TRY(catalog_.Find(ObjectKind::kTable, full))) {
    view = std::move(object->view);
  }
  if (view && std::ranges::contains(enclosing_, view->name, &ViewDefinition::name)) {
    return Fail("RECURSIVE_VIEW", "The view {} would read itself.", SpellName(view->name));
  }
  return view;
}

Resolver Resolver::InsideView(const ViewDefinition& view) const {
  Resolver inside = *this;
  inside.current_schema_ = view.schema;
  inside.enclosing_.push_back(view);
  if (view.name.size() > 1) inside.private_tables_.clear();
  if (!view.owner.empty()) inside.principal_ = view.owner;
  return inside;
}

Resolver Resolver::InsideQuery(ViewDefinition query, const LocalNames& names, PlannedTables planned) const {
  for (const auto& [name, view] : names.views) query.temporary_views.push_back(name);
  Resolver inside = InsideView(query);
  inside.temporary_views_ = std::make_shared<std::map<std::string, ViewDefinition>>(names.views);
  for (auto& [name, view] : inside.temporary_views()) view.temporary_views = query.temporary_views;
  inside.private_tables_ = names.tables;
  inside.planned_ = std::move(planned);
  return inside;
}

Result<std::optional<Schema>> Resolver::PlannedColumns(const QualifiedName& name) const {
  if (!planned_ || TRY(IsDeltaPath(name))) return std::nullopt;
  return planned_(TRY(Qualify(ObjectKind::kTable, name)));
}

Result<ResolvedPath> Resolver::ResolvePath(std::string_view text, Use use) const {
  return Locate(text, use, /*as_table=*/false);
}

Result<ResolvedPath> Resolver::Locate(std::string_view text, Use use, bool as_table) const {
  Storage& storage = catalog_.storage();
  const std::string mounted = VolumePart(text) ? std::string(text) : TRY(Mounted(text));
  const std::optional<std::string_view> in_volumes = VolumePart(mounted);
  if (!in_volumes) {
    const std::string path = TRY(storage.Canonical(mounted));
    if (authority_ != nullptr) TRY(authority_->PermitPath(principal_, path, use, as_table));
    return ResolvedPath{path, path};
  }
  const std::vector<std::string> steps = TRY(VolumeSteps(*in_volumes));
  const auto inside = steps.begin() + static_cast<ptrdiff_t>(NameLength(ObjectKind::kVolume));
  const CatalogObject volume = TRY(Get(ObjectKind::kVolume, {{steps.begin(), inside}}));
  // Delta data in a volume needs only the volume's privileges. A LOCATION there overlaps it, and is refused for that.
  if (authority_ != nullptr) TRY(authority_->Permit(principal_, volume, use > Use::kWrite ? Use::kWrite : use));
  const std::string folder = TRY(storage.Canonical(volume.location));
  ResolvedPath resolved{TRY(storage.Canonical(JoinPath(folder, Join({inside, steps.end()}, "/")))),
                        JoinPath(kVolumes, Join(steps, "/")), folder};
  if (!IsWithin(resolved.path, folder)) {
    TRY(RequireAdministrator("follow a link out of a volume"));
    if (authority_ != nullptr) TRY(authority_->PermitPath(principal_, resolved.path, use, as_table));
  }
  return resolved;
}

}  // namespace lakeload
