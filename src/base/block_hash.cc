#include "base/block_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace lakeload {

uint64_t HashBlock(std::string_view bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return HashBlockWithAvx2(bytes.begin(), bytes.size());
#endif
  return XXH3_64bits(bytes.begin(), bytes.size());
}

}  // namespace lakeload
