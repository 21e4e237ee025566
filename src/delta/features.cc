#include "delta/features.h"

#include <algorithm>
#include <array>
#include <functional>
#include <ranges>
#include <set>

#include "base/text.h"
#include "delta/clustering.h"
#include "delta/properties.h"
#include "delta/schema/column_mapping.h"
#include "delta/schema/column_metadata.h"
#include "delta/schema/schema_json.h"
#include "delta/schema/validation.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

constexpr std::string_view kCannotRead = "DELTA_UNSUPPORTED_FEATURES_FOR_READ";
constexpr std::string_view kCannotWrite = "DELTA_UNSUPPORTED_FEATURES_FOR_WRITE";

// From these versions on, a protocol lists its features.
constexpr int kListingReader = 3;
constexpr int kListingWriter = 7;

struct Feature {
  std::string_view name;
  // The lowest protocol that can have it.
  int reader;
  int writer;
  // Whether `delta.feature.NAME` can add it.
  bool can_be_asked_for = true;
};

// Lakeload reads and writes a table with any of these.
constexpr auto kFeatures = std::to_array<Feature>({
    {"appendOnly", 1, 2},
    {"invariants", 1, 2},
    {"checkConstraints", 1, 3},
    {"changeDataFeed", 1, 4},
    {"generatedColumns", 1, 4},
    {"columnMapping", 2, 5},
    {"identityColumns", 1, 6},
    {"allowColumnDefaults", 1, 7},
    {"domainMetadata", 1, 7},
    {"inCommitTimestamp", 1, 7},
    {"deletionVectors", 3, 7},
    {"timestampNtz", 3, 7},
    {"vacuumProtocolCheck", 3, 7},
    {"variantType", 3, 7},
    {"variantType-preview", 3, 7},
    {"variantShredding", 3, 7, false},
    {"variantShredding-preview", 3, 7, false},
    {"typeWidening", 3, 7},
    {"typeWidening-preview", 3, 7, false},
    {"v2Checkpoint", 3, 7},
    {"rowTracking", 1, 7},
    {"clustering", 1, 7, false},
    {"checkpointProtection", 1, 7},
});

// A key that, in a column's metadata or as a table property, puts a feature to use.
struct Switch {
  std::string_view key;
  std::string_view feature;
  // The value of a property that leaves it off.
  std::string_view off = "false";
};

constexpr auto kUnsupportedProperties = std::to_array<Switch>({
    {"delta.compatibility.symlinkFormatManifest.enabled", "symlink manifests"},
    {"delta.enableIcebergCompatV1", "icebergCompatV1"},
    {"delta.enableIcebergCompatV2", "icebergCompatV2"},
    {"delta.universalFormat.enabledFormats", "UniForm", ""},
});

constexpr Switch kInCommitTimestamps{"delta.enableInCommitTimestamps", "inCommitTimestamp"};

constexpr auto kSupportedProperties = std::to_array<Switch>({
    kInCommitTimestamps,
    {kMappingModeProperty, "columnMapping", "none"},
    {"delta.appendOnly", "appendOnly"},
    {"delta.checkpointPolicy", "v2Checkpoint", "classic"},
    {"delta.enableChangeDataFeed", "changeDataFeed"},
    {"delta.enableDeletionVectors", "deletionVectors"},
    {"delta.enableRowTracking", "rowTracking"},
    {"delta.enableTypeWidening", "typeWidening"},
});

const Feature* FindFeature(std::string_view name) {
  const auto* found =
      std::ranges::find_if(kFeatures, [&](const Feature& feature) { return EqualsIgnoreCase(feature.name, name); });
  return found == kFeatures.end() ? nullptr : found;
}

bool IsOn(const Switch& property, const Properties& properties) {
  const auto found = properties.find(std::string(property.key));
  return found != properties.end() && !EqualsIgnoreCase(found->second, property.off);
}

// The first field, at any depth, for which `matches` holds.
const Field* FindNested(const Schema& schema, const std::function<bool(const Field&)>& matches) {
  for (const Field& field : schema) {
    if (matches(field)) return &field;
    if (const Field* child = FindNested(field.type.children(), matches)) return child;
  }
  return nullptr;
}

Failure CannotWrite(std::string_view feature, std::string_view use) {
  return Fail(kCannotWrite, "Lakeload cannot yet write to a table that uses {} ({}).", feature, use);
}

Status CheckWritableProtocol(const Protocol& protocol) {
  if (protocol.min_writer_version > kListingWriter) {
    return CannotWrite(Format("writer version {}", protocol.min_writer_version), "in its protocol");
  }
  std::vector<std::string> unsupported = TableFeatures(protocol);
  std::erase_if(unsupported, FindFeature);
  if (!unsupported.empty()) return CannotWrite(Join(unsupported, ", "), "in its protocol");
  return {};
}

std::vector<std::string> NeededFeatures(const Schema& schema, const Properties& properties) {
  std::vector<std::string> names;
  if (FindNested(schema, [](const Field& field) { return field.type.Is(TypeKind::kTimestampNtz); }) != nullptr) {
    names.emplace_back("timestampNtz");
  }
  if (std::ranges::any_of(schema, HoldsVariant, &Field::type)) names.emplace_back("variantType");
  if (std::ranges::any_of(schema, [](const Field& field) { return !field.nullable; })) names.emplace_back("invariants");
  for (const Field& column : schema) {
    if (GenerationOf(column)) names.emplace_back("generatedColumns");
    if (IdentityOf(column)) names.emplace_back("identityColumns");
  }
  if (properties.contains(kClusteringProperty)) names.emplace_back("clustering");
  for (const Switch& property : kSupportedProperties) {
    if (IsOn(property, properties)) names.emplace_back(property.feature);
  }
  for (const auto& [key, value] : properties) {
    if (key.starts_with(kFeaturePrefix)) names.push_back(key.substr(kFeaturePrefix.size()));
    if (key.starts_with(kConstraintPrefix)) names.emplace_back("checkConstraints");
  }
  if (std::ranges::any_of(schema, [](const Field& field) { return DefaultTextOf(field).has_value(); })) {
    names.emplace_back("allowColumnDefaults");
  }
  return names;
}

}  // namespace

Status CheckLogReadable(const Protocol& protocol, const std::string& location) {
  if (protocol.min_reader_version > kListingReader) {
    return Fail("DELTA_INVALID_PROTOCOL_VERSION", "The table at {} needs reader version {}; Lakeload has version {}.",
                location, protocol.min_reader_version, kListingReader);
  }
  std::vector<std::string> unknown = protocol.reader_features.value_or(std::vector<std::string>());
  std::erase_if(unknown, FindFeature);
  if (unknown.empty()) return {};
  return Fail(kCannotRead, "Lakeload cannot read the table at {}, which uses {}.", location, Join(unknown, ", "));
}

Status CheckWritable(const Snapshot& table) {
  const Status status = [&]() -> Status {
    TRY(CheckWritableProtocol(table.protocol()));
    TRY(CheckFeaturesInUse(table.metadata().configuration));
    if (MappingOf(table) != MappingOf(table.metadata().configuration))
      return CannotWrite("columnMapping", "in a property, but not in its protocol");
    TRY(SchemaToWrite(table.schema(), table.metadata().configuration));
    return ValidateSchema(table.schema(), table.metadata().partition_columns);
  }();
  if (status) return {};
  return Fail(status.error(), "{} The table at {} is unchanged.", status.error().message, table.location());
}

Status CheckFeaturesInUse(const Properties& properties) {
  for (const Switch& property : kUnsupportedProperties) {
    if (IsOn(property, properties)) return CannotWrite(property.feature, Format("the property {}", property.key));
  }
  return {};
}

Result<Protocol> RequiredProtocol(const Schema& schema, const Properties& properties, const Protocol& current) {
  int64_t reader =
      std::max<int64_t>(current.min_reader_version, IntegerProperty(properties, "delta.minReaderVersion").value_or(0));
  int64_t writer =
      std::max<int64_t>(current.min_writer_version, IntegerProperty(properties, "delta.minWriterVersion").value_or(0));
  if (reader > kListingReader || writer > kListingWriter) {
    return Fail("DELTA_INVALID_PROTOCOL_VERSION", "There is no Delta protocol ({}, {}); the highest is ({}, {}).",
                reader, writer, kListingReader, kListingWriter);
  }
  auto names = std::ranges::to<std::set>(TableFeatures(current));
  for (const std::string& name : NeededFeatures(schema, properties)) {
    if (names.contains(name + "-preview")) continue;
    const Feature* feature = FindFeature(name);
    const bool has_cluster_by = name == "clustering" && properties.contains(kClusteringProperty);
    if (feature == nullptr || (!feature->can_be_asked_for && !has_cluster_by))
      return CannotWrite(name, "asked for by a property");
    names.emplace(feature->name);
    if (feature->name == "rowTracking" || has_cluster_by) names.emplace("domainMetadata");
    reader = std::max<int64_t>(reader, feature->reader);
    writer = std::max<int64_t>(writer, feature->writer);
  }
  if (reader == kListingReader) writer = kListingWriter;

  Protocol protocol{static_cast<int32_t>(reader), static_cast<int32_t>(writer)};
  if (writer == kListingWriter) protocol.writer_features = std::ranges::to<std::vector>(names);
  if (reader == kListingReader) {
    std::erase_if(names, [](const std::string& name) {
      const Feature* feature = FindFeature(name);
      return feature == nullptr || feature->reader == 1;
    });
    protocol.reader_features = std::ranges::to<std::vector>(names);
  }
  const bool unchanged = reader == current.min_reader_version && writer == current.min_writer_version &&
                         TableFeatures(protocol) == TableFeatures(current);
  return unchanged ? current : protocol;
}

bool HasInCommitTimestamps(const Protocol& protocol, const Properties& properties) {
  return IsOn(kInCommitTimestamps, properties) &&
         std::ranges::contains(TableFeatures(protocol), kInCommitTimestamps.feature);
}

std::vector<std::string> TableFeatures(const Protocol& protocol) {
  std::set<std::string> names;
  if (protocol.reader_features) names.insert_range(*protocol.reader_features);
  if (protocol.writer_features) names.insert_range(*protocol.writer_features);
  if (protocol.min_writer_version < kListingWriter) {
    for (const Feature& feature : kFeatures) {
      if (feature.reader <= protocol.min_reader_version && feature.writer <= protocol.min_writer_version) {
        names.emplace(feature.name);
      }
    }
  }
  return std::ranges::to<std::vector>(names);
}

}  // namespace lakeload
