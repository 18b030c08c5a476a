// The intrinsics of NEON and of its extensions give what clang's own code gives.
// targets: aarch64
// clang: -march=armv8.4-a+crypto+sha3
#include <arm_acle.h>
#include <arm_neon.h>
#include <stdio.h>
#include <string.h>

struct result {
  const char *name;
  uint8_t bytes[64];
};

#define KEEP(value)                                                                                                    \
  {                                                                                                                    \
    __typeof__(value) kept = value;                                                                                    \
    next->name = #value;                                                                                               \
    memcpy(next++->bytes, &kept, sizeof kept);                                                                         \
  }
#define STORE(store, value)                                                                                            \
  next->name = #store;                                                                                                 \
  store((void *)next++->bytes, value);

// The operands, of 128 bits and of 64.
#define A(t) vld1q_##t((const void *)in)
#define B(t) vld1q_##t((const void *)(in + 16))
#define C(t) vld1q_##t((const void *)(in + 32))
#define a(t) vld1_##t((const void *)in)
#define b(t) vld1_##t((const void *)(in + 16))
#define ONE(op, t) KEEP(op##q_##t(A(t))) KEEP(op##_##t(a(t)))
#define TWO(op, t) KEEP(op##q_##t(A(t), B(t))) KEEP(op##_##t(a(t), b(t)))
#define BY(op, t, n) KEEP(op##q_n_##t(A(t), n)) KEEP(op##_n_##t(a(t), n))
#define INTO(op, t, n) KEEP(op##q_n_##t(A(t), B(t), n)) KEEP(op##_n_##t(a(t), b(t), n))
#define SHIFT(op, t, s) KEEP(op##q_##t(A(t), vshrq_n_##s(B(s), 4))) KEEP(op##_##t(a(t), b(s)))

#define ANY(t)                                                                                                         \
  KEEP(vld2q_##t((const void *)in)) KEEP(vld3q_##t((const void *)in)) KEEP(vld4q_##t((const void *)in))                \
  KEEP(vld2_##t((const void *)in)) KEEP(vld3_##t((const void *)in)) KEEP(vld4_##t((const void *)in))                   \
  KEEP(vld1q_##t##_x2((const void *)in)) KEEP(vld1_##t##_x3((const void *)in)) KEEP(vld1q_##t##_x4((const void *)in))  \
  KEEP(vld2q_dup_##t((const void *)in)) KEEP(vld3_dup_##t((const void *)in)) KEEP(vld4q_dup_##t((const void *)in))     \
  KEEP(vld2q_lane_##t((const void *)(in + 9), vld1q_##t##_x2((const void *)in), 1))                                    \
  KEEP(vld3q_lane_##t((const void *)(in + 9), vld1q_##t##_x3((const void *)in), 0))                                    \
  KEEP(vld4q_lane_##t((const void *)(in + 9), vld1q_##t##_x4((const void *)in), 1))                                    \
  STORE(vst2q_##t, vld1q_##t##_x2((const void *)in)) STORE(vst3_##t, vld1_##t##_x3((const void *)in))                  \
  STORE(vst4q_##t, vld1q_##t##_x4((const void *)in)) STORE(vst1_##t##_x2, vld2_##t((const void *)in))                  \
  STORE(vst1q_##t##_x3, vld3q_##t((const void *)in)) STORE(vst1q_##t##_x4, vld4q_##t((const void *)in))                \
  next->name = "vst4q_lane";                                                                                           \
  vst4q_lane_##t((void *)next++->bytes, vld1q_##t##_x4((const void *)in), 1);                                          \
  KEEP(vpaddq_##t(A(t), B(t))) KEEP(vaddvq_##t(A(t))) KEEP(vextq_##t(A(t), B(t), 1))
#define INTEGER(t, s)                                                                                                  \
  ANY(t) TWO(vqadd, t) TWO(vqsub, t) SHIFT(vshl, t, s) SHIFT(vqshl, t, s) SHIFT(vrshl, t, s) SHIFT(vqrshl, t, s)       \
  BY(vrshr, t, 3) BY(vqshl, t, 2) INTO(vrsra, t, 8) INTO(vsli, t, 5) INTO(vsri, t, 8)                                  \
  KEEP(veor3q_##t(A(t), B(t), C(t))) KEEP(vbcaxq_##t(A(t), B(t), C(t)))
#define NARROW(t, s, wide)                                                                                             \
  INTEGER(t, s) TWO(vhadd, t) TWO(vrhadd, t) TWO(vhsub, t) TWO(vmax, t) TWO(vmin, t) TWO(vabd, t) TWO(vpmax, t)        \
  TWO(vpmin, t) TWO(vzip, t) TWO(vuzp, t) TWO(vtrn, t) ONE(vpaddl, t) ONE(vaddlv, t) ONE(vmaxv, t) ONE(vcls, t)        \
  KEEP(vpadalq_##t(A(wide), B(t))) KEEP(vmull_##t(a(t), b(t))) KEEP(vmlal_high_##t(A(wide), B(t), C(t)))               \
  KEEP(vabal_##t(A(wide), a(t), b(t))) KEEP(vqmovn_##wide(A(wide))) KEEP(vraddhn_##wide(A(wide), B(wide)))             \
  KEEP(vrsubhn_##wide(A(wide), B(wide))) KEEP(vrshrn_n_##wide(A(wide), 8)) KEEP(vqshrn_n_##wide(A(wide), 3))           \
  KEEP(vqrshrn_high_n_##wide(a(t), B(wide), 7))
#define SIGNED(t, u) ONE(vabs, t) ONE(vqabs, t) ONE(vqneg, t) BY(vqshlu, t, 1) KEEP(vuqaddq_##t(A(t), B(u))) KEEP(vsqaddq_##u(A(u), B(t)))
#define DOUBLING(t, wide)                                                                                              \
  TWO(vqdmulh, t) TWO(vqrdmulh, t) KEEP(vqdmull_##t(a(t), b(t))) KEEP(vqdmlal_##t(A(wide), a(t), b(t)))                \
  KEEP(vqrdmlahq_##t(A(t), B(t), C(t))) KEEP(vqrdmlshq_##t(A(t), B(t), C(t))) KEEP(vqmovun_##t(A(t)))                  \
  KEEP(vqshrun_n_##t(A(t), 2)) KEEP(vqrshrun_n_##t(A(t), 8)) KEEP(vqdmulhq_lane_##t(A(t), b(t), 1))                    \
  KEEP(vqrdmulh_laneq_##t(a(t), B(t), 3))
#define REAL(op, t) KEEP(op##q_##t(A(t), B(t)))
#define FLOAT(t, s, u)                                                                                                 \
  ANY(t) REAL(vmax, t) REAL(vmin, t) REAL(vmaxnm, t) REAL(vminnm, t) REAL(vabd, t) REAL(vmulx, t) REAL(vrecps, t)      \
  REAL(vrsqrts, t) REAL(vpmax, t) REAL(vpmin, t) REAL(vpmaxnm, t) REAL(vpminnm, t) REAL(vcage, t) REAL(vcalt, t)       \
  KEEP(vrecpeq_##t(A(t))) KEEP(vrsqrteq_##t(A(t))) KEEP(vmaxvq_##t(A(t))) KEEP(vminvq_##t(A(t)))                       \
  KEEP(vmaxnmvq_##t(A(t))) KEEP(vminnmvq_##t(A(t))) KEEP(vcvtq_##s##_##t(A(t))) KEEP(vcvtq_##u##_##t(A(t)))            \
  KEEP(vcvtnq_##s##_##t(A(t))) KEEP(vcvtmq_##u##_##t(A(t))) KEEP(vcvtpq_##s##_##t(A(t))) KEEP(vcvtaq_##u##_##t(A(t)))  \
  KEEP(vcvtq_n_##s##_##t(A(t), 5)) KEEP(vcvtq_n_##t##_##u(A(u), 9))

#ifdef OTHER_UNIT
#define ours theirs
#endif

void theirs(struct result *next, const uint8_t *in);

void ours(struct result *next, const uint8_t *in) {
  NARROW(u8, s8, u16) NARROW(s8, s8, s16) NARROW(u16, s16, u32) NARROW(s16, s16, s32) NARROW(u32, s32, u64)
  NARROW(s32, s32, s64) INTEGER(u64, s64) INTEGER(s64, s64)
  SIGNED(s8, u8) SIGNED(s16, u16) SIGNED(s32, u32) SIGNED(s64, u64) DOUBLING(s16, s32) DOUBLING(s32, s64)
  FLOAT(f32, s32, u32) FLOAT(f64, s64, u64)

  const uint8x16_t indices = vshrq_n_u8(B(u8), 2);
  KEEP(vqtbl1q_u8(A(u8), indices)) KEEP(vqtbx1_u8(a(u8), C(u8), vget_low_u8(indices))) KEEP(vtbl1_u8(a(u8), b(u8)))
  KEEP(vqtbl2q_u8(vld1q_u8_x2(in), indices)) KEEP(vqtbx2q_u8(C(u8), vld1q_u8_x2(in), indices))
  KEEP(vqtbl3q_u8(vld1q_u8_x3(in), indices)) KEEP(vqtbx3q_u8(C(u8), vld1q_u8_x3(in), indices))
  KEEP(vqtbl4q_u8(vld1q_u8_x4(in), indices)) KEEP(vqtbx4q_u8(C(u8), vld1q_u8_x4(in), indices))
  KEEP(vqtbl2q_u8(((uint8x16x2_t){{indices, indices}}), indices))
  KEEP(vdotq_u32(A(u32), B(u8), C(u8))) KEEP(vdot_s32(a(s32), a(s8), b(s8)))
  TWO(vmul, p8) KEEP(vmull_p8(a(p8), b(p8))) KEEP(vmull_high_p64(A(p64), B(p64)))
  KEEP(vcvt_f16_f32(A(f32))) KEEP(vcvt_f32_f16(a(f16))) KEEP(vcvts_s32_f32(vgetq_lane_f32(A(f32), 1)))
  KEEP(vcvtns_s32_f32(vgetq_lane_f32(A(f32), 2))) KEEP(vcvtnd_s64_f64(vgetq_lane_f64(A(f64), 1)))

  const uint32_t word = vgetq_lane_u32(A(u32), 1);
  const uint64_t pair = vgetq_lane_u64(B(u64), 1);
  KEEP(__crc32b(word, in[0])) KEEP(__crc32h(word, pair)) KEEP(__crc32w(word, pair)) KEEP(__crc32d(word, pair))
  KEEP(__crc32cb(word, in[0])) KEEP(__crc32ch(word, pair)) KEEP(__crc32cw(word, pair)) KEEP(__crc32cd(word, pair))
  KEEP(vaesmcq_u8(vaeseq_u8(A(u8), B(u8)))) KEEP(vaesimcq_u8(vaesdq_u8(A(u8), B(u8))))
  KEEP(vsha1h_u32(word)) KEEP(vsha1cq_u32(A(u32), word, B(u32))) KEEP(vsha1pq_u32(A(u32), word, B(u32)))
  KEEP(vsha1mq_u32(A(u32), word, B(u32))) KEEP(vsha1su0q_u32(A(u32), B(u32), C(u32))) REAL(vsha1su1, u32)
  KEEP(vsha256hq_u32(A(u32), B(u32), C(u32))) KEEP(vsha256h2q_u32(A(u32), B(u32), C(u32))) REAL(vsha256su0, u32)
  KEEP(vsha256su1q_u32(A(u32), B(u32), C(u32))) KEEP(vsha512hq_u64(A(u64), B(u64), C(u64))) REAL(vsha512su0, u64)
  KEEP(vsha512h2q_u64(A(u64), B(u64), C(u64))) KEEP(vsha512su1q_u64(A(u64), B(u64), C(u64))) REAL(vrax1, u64)
  KEEP(vxarq_u64(A(u64), B(u64), 17))
  __yield();
  __dmb(11);
  __dsb(15);
  __isb(15);
}

#ifndef OTHER_UNIT
int main(void) {
  static struct result own[2000], expected[2000];
  uint32_t seed = 1;
  for (int round = 0; round < 50; round++) {
    _Alignas(16) uint8_t in[64];
    for (int index = 0; index < 64; index++) {
      seed = seed * 1664525 + 1013904223;
      // Keep clear of NaNs, whose bits depend on the order of the operands, and make some floats small.
      in[index] = index % 4 < 3 ? seed >> 24 : round % 2 ? (seed >> 24 & 0x83) | 0x40 : seed >> 24 & 0xfe;
    }
    ours(own, in);
    theirs(expected, in);
    for (int index = 0; expected[index].name; index++) {
      if (memcmp(own[index].bytes, expected[index].bytes, sizeof own->bytes) != 0) {
        fprintf(stderr, "%s\n", expected[index].name);
        return 1;
      }
    }
  }
  return 0;
}
#endif
