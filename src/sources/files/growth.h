#pragma once

#include "sources/files/recognition.h"

namespace lakeload {

/// Whether files that are read in this way take more records at their end.
bool CanGrow(const ReadOptions& options);

/// For 'onChange' = 'append'. Gives its Growth to a text file that has only gained records since it was loaded, and to
/// a new one that a writer holds open, if the request follows such files.
Status FindGrowth(Env env, const LoadRequest& request, KnownFile& known);

}  // namespace lakeload
