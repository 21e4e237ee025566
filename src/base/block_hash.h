#pragma once

#include <cstdint>
#include <string_view>

namespace lakeload {

/// XXH3 with 64 bits, for long texts: it uses AVX2 where the processor has it.
uint64_t HashBlock(std::string_view bytes);
uint64_t HashBlockWithAvx2(const char* bytes, size_t size);

}  // namespace lakeload
