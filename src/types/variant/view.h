#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "types/data_type.h"
#include "types/time_zone.h"
#include "types/value.h"
#include "types/variant/encoding.h"

namespace lakeload {

/// A VARIANT, or a value inside one. In memory a VARIANT is one run of bytes: its metadata, and then its value.
class VariantView {
 public:
  /// The bytes must outlive the view. Those from outside must pass IsValid before anything else is called.
  explicit VariantView(std::string_view bytes);
  VariantView(std::string_view metadata, std::string_view value) : metadata_(metadata), value_(value) {}

  [[nodiscard]] bool IsValid() const;

  [[nodiscard]] std::string_view metadata() const { return metadata_; }
  /// Exactly this value's bytes.
  [[nodiscard]] std::string_view value() const;

  [[nodiscard]] bool is_null() const { return value_.starts_with('\0'); }
  [[nodiscard]] bool is_object() const { return basic_type() == VariantBasicType::kObject; }
  [[nodiscard]] bool is_array() const { return basic_type() == VariantBasicType::kArray; }
  [[nodiscard]] bool is_nested() const { return is_object() || is_array(); }

  // Of an object, whose fields are sorted by name, or of an array.
  [[nodiscard]] size_t size() const;
  [[nodiscard]] VariantView At(size_t index) const;
  [[nodiscard]] std::string_view NameAt(size_t index) const;
  [[nodiscard]] std::optional<VariantView> Find(std::string_view name) const;

  struct Scalar {
    Value value;
    DataType type;
  };
  /// As in Spark, each integer is a BIGINT, and a DECIMAL has no zeros at its end. What SQL has no type for (a UUID, a
  /// time of day, nanoseconds) is a STRING.
  [[nodiscard]] Scalar ToScalar() const;

  void AppendJson(const TimeZone& zone, std::string& out) const;

 private:
  struct Layout;

  [[nodiscard]] VariantBasicType basic_type() const;
  [[nodiscard]] Layout layout() const;
  [[nodiscard]] size_t ByteSize() const;
  [[nodiscard]] std::string_view NameOf(size_t id) const;
  [[nodiscard]] bool HasValidMetadata() const;
  [[nodiscard]] bool HasValidValue(int depth, size_t& most_values) const;

  std::string_view metadata_;
  // May go on past the value's end.
  std::string_view value_;
};

}  // namespace lakeload
