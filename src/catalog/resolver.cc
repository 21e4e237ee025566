#include "catalog/resolver.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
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

}  // namespace

Status Resolver::Use(ObjectKind kind, const QualifiedName& name) {
  Result<CatalogObject> found = Get(kind, name);
  if (!found && kind == ObjectKind::kSchema && Get(ObjectKind::kCatalog, name)) {
    found.error().message += Format(" For the catalog, write USE CATALOG {}.", SpellName(name.parts));
  }
  current_schema_ = TRY(std::move(found)).name;
  if (kind == ObjectKind::kCatalog) current_schema_.emplace_back("default");
  return {};
}

void Resolver::Follow(const Resolver& other) {
  current_schema_ = other.current_schema_;
  *temporary_views_ = *other.temporary_views_;
}

Result<FullName> Resolver::Qualify(ObjectKind kind, const QualifiedName& name) const {
  const size_t length = NameLength(kind);
  if (name.parts.size() > length) {
    return Fail("IDENTIFIER_TOO_MANY_NAME_PARTS", "The name of a {} has at most {} part{}.", KindName(kind), length,
                length == 1 ? "" : "s");
  }
  // In a stored query, LIVE.name is how pipelines spell a table of the query's own schema.
  if (kind == ObjectKind::kTable && name.parts.size() == 2 && !enclosing_.empty() &&
      EqualsIgnoreCase(name.parts[0], "live") &&
      !TRY(catalog_.Find(ObjectKind::kSchema, {current_schema_[0], "live"}))) {
    return Qualify(kind, {{name.parts[1]}});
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

Result<CatalogObject> Resolver::Get(ObjectKind kind, const QualifiedName& name) const {
  return catalog_.Get(kind, TRY(Qualify(kind, name)));
}

Result<bool> Resolver::IsDeltaPath(const QualifiedName& name) const {
  if (name.parts.size() != 2 || !EqualsIgnoreCase(name.parts[0], "delta")) return false;
  return !IsValidObjectName(name.parts[1]) || !TRY(catalog_.Find(ObjectKind::kSchema, {current_schema_[0], "delta"}));
}

Result<ResolvedTable> Resolver::ResolveTable(const QualifiedName& name) const {
  if (TRY(IsDeltaPath(name))) {
    ResolvedPath path = TRY(ResolvePath(name.parts[1]));
    return ResolvedTable{std::move(path.path), SpellName({"delta", path.shown})};
  }
  if (const std::optional<ViewDefinition> view = TRY(FindView(name))) {
    return Fail("EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "{} is a view, and this needs a table.", SpellName(view->name));
  }
  CatalogObject table = TRY(Get(ObjectKind::kTable, name));
  return ResolvedTable{TRY(catalog_.storage().Canonical(table.location)), SpellName(table.name), std::move(table)};
}

Result<std::optional<ViewDefinition>> Resolver::FindView(const QualifiedName& name) const {
  if (TRY(IsDeltaPath(name))) return std::nullopt;
  const FullName full = TRY(Qualify(ObjectKind::kTable, name));
  const auto temporary = name.parts.size() == 1 ? temporary_views_->find(full.back()) : temporary_views_->end();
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
  return inside;
}

Result<ResolvedPath> Resolver::ResolvePath(std::string_view text) const {
  Storage& storage = catalog_.storage();
  const std::optional<std::string_view> in_volumes = VolumePart(text);
  if (!in_volumes) {
    const std::string path = TRY(storage.Canonical(text));
    return ResolvedPath{path, path};
  }
  const std::vector<std::string> steps = TRY(VolumeSteps(*in_volumes));
  const auto inside = steps.begin() + static_cast<ptrdiff_t>(NameLength(ObjectKind::kVolume));
  const CatalogObject volume = TRY(Get(ObjectKind::kVolume, {{steps.begin(), inside}}));
  const std::string folder = TRY(storage.Canonical(volume.location));
  return ResolvedPath{TRY(storage.Canonical(JoinPath(folder, Join({inside, steps.end()}, "/")))),
                      JoinPath(kVolumes, Join(steps, "/")), folder};
}

}  // namespace lakeload
