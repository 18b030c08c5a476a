// Vectors of 256 bits cross calls in ymm registers, and outlive the clearing of upper halves before other calls.
// targets: x86_64
// clang: -mavx2 -mfma
// flags:
// flags: --max-regs 4
#include <immintrin.h>

__m256i mix(__m256i a, double weight, __m256 b);
int plain(int);

#ifdef OTHER_UNIT
__m256i mix(__m256i a, double weight, __m256 b) { return _mm256_add_epi32(a, _mm256_cvttps_epi32(b * (float)weight)); }
int plain(int n) { return _mm256_zeroall(), n + 1; }
#else
__attribute__((noinline)) __m256i kept(__m256i a, int *count) {
  __m256i doubled = _mm256_slli_epi32(a, 1);
  *count = plain(*count);
  return mix(doubled, 2, _mm256_fmadd_ps(_mm256_cvtepi32_ps(a), _mm256_set1_ps(*count), _mm256_set1_ps(0.5f)));
}

int main(void) {
  int count = 2;
  __m256i found = kept(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), &count);
  return _mm256_movemask_epi8(_mm256_cmpeq_epi32(found, _mm256_setr_epi32(1, 9, 17, 25, 33, 41, 49, 57))) != -1;
}
#endif
