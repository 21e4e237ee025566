#pragma once

// Builds a function a second time for x86-64 processors with AVX2 and BMI2, and picks one when the program starts. What
// it calls gains only where it is inlined. Clang cannot do this for templates, and the choice runs before a sanitizer
// is ready.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define LAKELOAD_FOR_EACH_CPU [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define LAKELOAD_FOR_EACH_CPU
#endif
