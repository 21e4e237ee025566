#include "types/store.h"

#include <arrow/array/array_base.h>

#include "support/random_values.h"
#include "support/support.h"
#include "types/text/value_text.h"

namespace lakeload {
namespace {

TEST(Store, AnArrayGivesWhatItsValuesGive) {
  RandomValues random(1);
  const std::array zones = {TimeZone(), TimeZone::Named("Europe/Paris").value()};
  int stored = 0;
  for (int round = 0; round < 60'000; ++round) {
    const DataType from = random.Primitive();
    const DataType to = random.Primitive();
    if (!CanStore(from, to)) continue;
    const TimeZone& zone = zones.at(random.Below(zones.size()));
    const std::array values = {random.Of(from), random.Of(from), Value()};
    int64_t failed_row = -1;
    const Result<ArrayPtr> array =
        StoreArray(ArrayFromValues(from, values).value()->Slice(1), from, to, zone, failed_row);
    const Result<Value> value = StoreValue(values[1], from, to, zone);
    SCOPED_TRACE(ValueToText(values[1], from) + " from " + from.ToSql() + " to " + to.ToSql());
    ASSERT_EQ(array.has_value(), value.has_value());
    if (!array) continue;
    ++stored;
    ASSERT_TRUE(ValueAt(**array, 0) == *value);
    ASSERT_TRUE((*array)->IsNull(1));
  }
  EXPECT_GT(stored, 5000);
}

}  // namespace
}  // namespace lakeload
