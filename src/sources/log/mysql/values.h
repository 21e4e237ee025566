#pragma once

#include <cstdint>
#include <string>

#include "formats/typed/byte_cursor.h"

// Each prints a value as the server does.

namespace lakeload::binlog {

/// With zeros in front, up to `digits`.
void AppendNumber(uint64_t number, std::string& out, size_t digits = 0);
void AppendSigned(int64_t number, std::string& out);
void AppendDecimal(ByteCursor& bytes, int precision, int scale, std::string& out);

/// A date or a time as the server holds it: from the top, 13 times the year plus the month, then 5 bits for the day, 5
/// for the hour, 6 each for minute and second, and 24 for microseconds. A time's hours take the date's bits too.
using PackedTime = int64_t;

/// `digits`, here and below, are those after the seconds: at most 6.
PackedTime TakeTime(ByteCursor& bytes, int digits);
PackedTime TakeDatetime(ByteCursor& bytes, int digits);
/// In UTC.
PackedTime TakeTimestamp(ByteCursor& bytes, int digits);
PackedTime TakeDate(ByteCursor& bytes);
/// Whether neither its month nor its day is zero.
bool HasDay(PackedTime time);

void AppendDate(PackedTime time, std::string& out);
void AppendDatetime(PackedTime time, int digits, std::string& out);
void AppendTime(PackedTime time, int digits, std::string& out);

}  // namespace lakeload::binlog
