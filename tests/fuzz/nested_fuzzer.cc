#include "text_formats.h"

// JSON and XML. The first byte's bits choose which, and the options.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const auto bit = [&](int number) { return (data[0] >> number & 1) != 0; };
  lakeload::ReadOptions options{.format = bit(0) ? lakeload::FileFormat::kXml : lakeload::FileFormat::kJson};
  if (bit(0)) {
    options.xml = {.row_tag = "r", .exclude_attributes = bit(1), .trim = bit(2), .ignore_namespace = bit(3)};
  } else {
    options.json = {.comments = bit(1),
                    .unquoted_names = bit(1),
                    .control_characters = bit(2),
                    .leading_zeros = bit(3),
                    .any_escape = bit(2),
                    .prefers_decimal = bit(4),
                    .infer_timestamps = bit(5),
                    .multi_line = bit(6)};
    options.changes.is_debezium = bit(7);
  }
  lakeload::ReadAsInferred({reinterpret_cast<const char*>(data) + 1, size - 1}, options);
  return 0;
}
