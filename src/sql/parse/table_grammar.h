#pragma once

#include <optional>
#include <vector>

#include "sql/parse/grammar.h"

// The rules that CREATE and ALTER share for the parts of a table.

namespace lakeload {

// type.cc
/// NOT NULL, COMMENT and, in a table, DEFAULT and GENERATED, in any order. In a table it stops before a constraint.
Status ParseFieldClauses(TokenCursor& in, Field& field, bool in_table);

// table_parts.cc
/// Whether a constraint comes next in a list of columns, rather than a column that is named like a keyword.
bool AtTableConstraint(const TokenCursor& in);
Result<TableConstraint> ParseTableConstraint(TokenCursor& in);
/// The constraints after a column's type, and the column's other clauses among them.
Status ParseColumnConstraints(TokenCursor& in, ColumnDefinition& column, std::vector<TableConstraint>& constraints);
/// After CLUSTER BY.
Result<Clustering> ParseClustering(TokenCursor& in);

// file_table.cc
/// Gives the view the query that reads what `table` describes with USING, OPTIONS and its location.
Result<Statement> AsViewOfFiles(const SqlSource& source, const CreateTableStatement& table, CreateViewStatement view);

// governance.cc
/// What follows the name, if it is SET or UNSET of tags or, for what is no table, of properties.
Result<std::optional<GovernanceStatement>> AcceptAttributeChange(TokenCursor& in, ObjectKind kind,
                                                                 const QualifiedName& name, bool has_properties);

}  // namespace lakeload
