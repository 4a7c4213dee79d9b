/* The formulas that the CPU and the GPU share, against published values and plain definitions. */
#include "harness.h"

#define ELEMENT float32
#include "plans/creation/fill_formulas.h"

/* From the known-answer file of Random123, the reference implementation. */
static void philox_gives_the_known_answers(void) {
  static const struct {
    uint32_t counter[4], key[2], answer[4];
  } rows[] = {
      {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
      {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
      {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
       {0xa4093822, 0x299f31d0},
       {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
  };
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    const uint32_t *counter = rows[i].counter, *key = rows[i].key, *answer = rows[i].answer;
    random_bits bits = philox(joined(key[1], key[0]), joined(counter[3], counter[2]), joined(counter[1], counter[0]));
    CHECK(bits.x == answer[0] && bits.y == answer[1] && bits.z == answer[2] && bits.w == answer[3]);
  }
}

typedef struct {
  int fraction_bits;
  float (*widen)(ty_uint16 half);
  ty_uint16 (*narrow)(float value);
} format;

enum { SIGN = 0x8000 };

/* Reads the bits of infinity as the power of two after the largest number. */
static double magnitude_of(const format *half, int bits) {
  int unit = 1 << half->fraction_bits, exponent = bits / unit, bias = SIGN / unit / 2 - 1;
  return ldexp(exponent ? unit + bits % unit : 2 * bits, exponent - bias - half->fraction_bits);
}

static void check_narrows_to(const format *half, float value, int bits) {
  CHECK_EQUAL(half->narrow(value), bits);
  CHECK_EQUAL(half->narrow(-value), bits | SIGN);
}

/* Every value both ways, and the floats at and beside every point where the rounding changes. */
static void check_format(const format *half) {
  int infinity = SIGN - (1 << half->fraction_bits);
  for (int bits = 0; bits <= infinity; bits++) {
    float value = bits == infinity ? INFINITY : (float)magnitude_of(half, bits);
    CHECK_EQUAL(bits_of_float(half->widen(bits)), bits_of_float(value));
    CHECK_EQUAL(bits_of_float(half->widen(bits | SIGN)), bits_of_float(-value));
    check_narrows_to(half, value, bits);
    if (bits == infinity) break;
    float tie = (float)((magnitude_of(half, bits) + magnitude_of(half, bits + 1)) / 2);
    check_narrows_to(half, nextafterf(tie, 0), bits);
    check_narrows_to(half, tie, bits + bits % 2);
    check_narrows_to(half, nextafterf(tie, INFINITY), bits + 1);
  }
  check_narrows_to(half, nextafterf(0, 1), 0);
  check_narrows_to(half, nextafterf(INFINITY, 0), infinity);
  for (int bits = infinity + 1; bits < SIGN; bits++) CHECK(isnan(half->widen(bits)) && isnan(half->widen(bits | SIGN)));
  for (int bit = 0; bit < 23; bit++) CHECK(isnan(half->widen(half->narrow(float_from_bits(0x7f800000 | 1U << bit)))));
}

static void every_float16_converts_exactly(void) {
  check_format(&(format){10, float_from_float16, float16_from_float});
}

static void every_bfloat16_converts_exactly(void) {
  check_format(&(format){7, float_from_bfloat16, bfloat16_from_float});
}

int main(void) {
  RUN(philox_gives_the_known_answers, NO_GPU);
  RUN(every_float16_converts_exactly, NO_GPU);
  RUN(every_bfloat16_converts_exactly, NO_GPU);
  return finish();
}
