#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_buffer.h"
#include "types/data_type.h"
#include "types/value.h"
#include "types/variant/view.h"

namespace lakeload {

/// Encodes VARIANTs one after another. Values are added in the order in which JSON would have them.
class VariantBuilder {
 public:
  VariantBuilder();
  ~VariantBuilder();

  /// Forgets the value so far.
  void Start();

  void AddNull() { AddPrimitive(VariantPrimitive::kNull); }
  void AddBoolean(bool truth) { AddPrimitive(truth ? VariantPrimitive::kTrue : VariantPrimitive::kFalse); }
  void AddString(std::string_view text);
  /// As JSON spells one. It is an integer or a DECIMAL if its digits allow, and a DOUBLE otherwise.
  void AddNumber(std::string_view text);
  /// Text that does not say what it is, as in CSV: a number or a truth if it can be nothing else.
  void AddUntyped(std::string_view text);
  /// `bytes` are those that follow the type.
  void AddPrimitive(VariantPrimitive type, std::string_view bytes = {});
  /// Of any type but an interval. Structs and maps become objects.
  void Add(const Value& value, const DataType& type);
  void Add(const VariantView& view);

  /// Starts an object or an array.
  void Open();
  /// Comes before each of an object's values.
  void NextField(std::string_view name);
  /// Comes before each of an array's values.
  void NextElement();
  void CloseObject();
  void CloseArray();

  /// A name that one object has twice, which a VARIANT cannot hold.
  [[nodiscard]] const std::optional<std::string>& repeated_name() const { return repeated_name_; }
  /// Valid until the next call.
  std::string_view Finish();

 private:
  struct Names;
  struct Member {
    std::string_view name;
    uint32_t id = 0;
    size_t start = 0;
  };
  struct Opened {
    size_t first_member = 0;
    size_t start = 0;
  };

  void AddInteger(int64_t number);
  void AddDecimal(Int128 unscaled, int scale);
  void AddText(VariantPrimitive type, std::string_view text);
  void AddNested(const Value& value, const DataType& type);
  void Close(VariantBasicType type);

  std::unique_ptr<Names> names_;
  ByteBuffer value_;
  ByteBuffer whole_;
  // Of all that are open.
  std::vector<Member> members_;
  std::vector<Opened> open_;
  std::optional<std::string> repeated_name_;
};

}  // namespace lakeload
