#pragma once

#include <memory>
#include <vector>

#include "catalog/redactor.h"
#include "commands/context.h"
#include "lakeload/result_set.h"

namespace lakeload {

std::vector<ResultColumn> ResultColumnsOf(const Schema& schema);
/// A command's result as the public API shows it. The zone and the redactor must outlive it.
std::unique_ptr<ResultSet> ToResultSet(CommandResult result, const TimeZone& zone, const Redactor& redactor);

}  // namespace lakeload
