// Compiled for AVX2, so it must use no inline function that other files have too.

#include "base/block_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace lakeload {

uint64_t HashBlockWithAvx2(const char* bytes, size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace lakeload
