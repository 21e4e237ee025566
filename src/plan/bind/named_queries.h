#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/binder.h"

namespace lakeload {

struct Frame;

/// The views and common table expressions that one call of the Binder has met.
///
/// One that is used once is planned in its place. So is each use of a small one that always gives the same rows, as
/// each can then skip files by its own conditions. Any other is planned and computed once for all its uses, which keeps
/// a plan in proportion to its text.
class NamedQueries {
 public:
  /// What is known of one view or common table expression.
  struct Entry {
    /// Null unless its uses are References.
    std::shared_ptr<const CommonRows> rows;
    std::vector<BoundColumn> columns;
    PlanPtr first_use;
    size_t height = 0;
    int64_t uses = 0;
  };
  using BindBody = std::function<Result<BoundQuery>(const Frame&)>;

  Entry& NewEntry() { return *entries_.emplace_back(std::make_unique<Entry>()); }
  Entry& EntryOfView(const std::string& name);
  /// `bind` plans the query, whose text has `text_bytes`.
  Result<BoundQuery> Use(const Frame& frame, Entry& entry, size_t text_bytes, const BindBody& bind);
  /// Counts an expression that is written again where its alias stands. Fails past a limit.
  Status CountCopy(const TypedExpr& expr);
  /// Once all uses are known.
  void InlineSingleUses();

 private:
  std::vector<std::unique_ptr<Entry>> entries_;
  std::map<std::string, Entry*> views_;
  /// Those with References, each after all that its query uses.
  std::vector<Entry*> referenced_;
  size_t repeated_bytes_ = 0;
  int64_t copied_nodes_ = 0;
};

}  // namespace lakeload
