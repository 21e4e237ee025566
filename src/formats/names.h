#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Which of a file's names stand for which known columns. Letter case never counts.

namespace lakeload {

/// Equal for `Order Id`, `orderId` and `order_id`. Other signs count, as `price %` is not `price`.
std::string LooseKey(std::string_view name);

/// Pairs of an index into `names` and one into `known`, for names that differ from a known one only as LooseKey
/// allows, where nothing else matches either.
std::vector<std::pair<size_t, size_t>> MatchLoosely(std::span<const std::string> names,
                                                    std::span<const std::string> known);

/// Makes names that repeat distinct. As in Spark, each gains its position, so that `a,b,a` gives `a0,b,a2`. But where
/// such names are known from another file, the occurrences take those in order, wherever they stand now.
void NumberRepeatedNames(std::vector<std::string>& names, std::span<const std::string> known);

/// The name of a column that has none in its file.
std::string PositionalName(size_t position);
bool IsPositionalName(std::string_view name);

/// For a notice.
std::string DescribeLooseMatch(std::string_view name, std::string_view column);

}  // namespace lakeload
