#include "support/random_values.h"
#include "support/support.h"
#include "types/cast.h"
#include "types/text/value_text.h"
#include "types/variant/convert.h"

namespace lakeload {
namespace {

TEST(Variant, GivesBackWhatWentIn) {
  RandomValues random(1);
  int checked = 0;
  for (int round = 0; round < 5000; ++round) {
    const DataType type = random.Type(3);
    const Value value = random.Of(type, /*nullable=*/false);
    const Result<Value> variant = FitsVariant(type, /*may_be_object=*/true) ? ToVariant(value, type) : Value();
    // A map's entries come back sorted.
    if (!variant || variant->is_null() || type.ToSql().contains("MAP")) continue;
    ++checked;
    SCOPED_TRACE(ValueToText(value, type));
    const VariantView view(variant->text());
    ASSERT_TRUE(view.IsValid());
    ASSERT_TRUE(FromVariant(view, type, {}).value() == value);
  }
  EXPECT_GT(checked, 2000);
}

TEST(Variant, DamagedBytesAreRefusedOrReadable) {
  RandomValues random(2);
  int refused = 0;
  for (int round = 0; round < 20'000; ++round) {
    const DataType type = random.Type(3);
    if (!FitsVariant(type, /*may_be_object=*/true)) continue;
    std::string bytes = ToVariant(random.Of(type), type).value_or(Value("?")).text();
    bytes[random.Below(bytes.size())] = static_cast<char>(random.Below(256));
    if (random.OneIn(4)) bytes.resize(random.Below(bytes.size()));
    if (!VariantView(bytes).IsValid()) {
      ++refused;
      continue;
    }
    ASSERT_EQ(ValueToText(Detached(VariantView(bytes)), TypeKind::kVariant).size(),
              ValueToText(bytes, TypeKind::kVariant).size());
  }
  EXPECT_GT(refused, 2000);
}

TEST(Variant, ValuesThatShareBytesCannotExplode) {
  std::string value(1, '\0');
  for (int depth = 0; depth < 40; ++depth) value = std::string{3, 2, 0, 0, static_cast<char>(value.size())} + value;
  EXPECT_FALSE(VariantView({"\1\0\0", 3}, value).IsValid());
}

}  // namespace
}  // namespace lakeload
