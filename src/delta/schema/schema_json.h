#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "types/data_type.h"

namespace lakeload {

/// Delta's `schemaString`.
std::string SchemaToJson(const Schema& schema);
Result<Schema> SchemaFromJson(std::string_view json);

/// A column's comment, which lies in its metadata.
std::optional<std::string> CommentOf(const Field& field);
void SetComment(Field& field, std::string_view comment);
/// The SQL of its default, which lies there too.
std::optional<std::string> DefaultTextOf(const Field& field);
void SetDefaultText(Field& field, const std::optional<std::string>& sql);

/// Gives a column a type in which some of its parts are wider, and records each such change in the metadata of the
/// field that holds it, as the feature typeWidening asks.
void WidenField(Field& field, const DataType& wider);
/// Removes those records, for a column whose data files are all written anew.
void ForgetWidening(Field& field);

}  // namespace lakeload
