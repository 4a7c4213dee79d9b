/* What a cell says: a number, a missing value or a string. The C library sees only digits and an exponent, with no
 * decimal mark, so the locale plays no part. */
#include "io/csv.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A halfway point between two doubles has at most 768 digits. Of the later ones, it only matters if any is not 0. */
enum { SAFE_DIGITS = 19, DECISIVE_DIGITS = 768, LARGEST_EXACT_POWER = 22, LARGEST_LONG_POWER = 27 };

static const double POWERS[LARGEST_EXACT_POWER + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/* ---- From digits to a double ---- */

static char *put_integer(char *text, uint64_t value) {
  char digits[20], *first = digits + sizeof digits;
  do *--first = (char)('0' + value % 10);
  while (value /= 10);
  return mempcpy(text, first, (size_t)(digits + sizeof digits - first));
}

/* The digits from `at` to `end`, whatever lies between them, times a power of ten. */
static double round_digits(const char *at, const char *end, int64_t exponent) {
  char text[DECISIVE_DIGITS + 32], *next = text;
  bool has_more = false;
  for (; at < end; at++) {
    if (!is_digit(*at) || (*at == '0' && next == text)) continue;
    if (next < text + DECISIVE_DIGITS)
      *next++ = *at;
    else
      has_more |= *at != '0', exponent++;
  }
  if (next == text) return 0;
  if (has_more) *next++ = '1', exponent--;
  *put_integer(stpcpy(next, exponent < 0 ? "e-" : "e"), (uint64_t)llabs(exponent)) = 0;
  return strtod(text, NULL);
}

/* If both factors are exact, one operation on them rounds correctly. The 64 bits of x86's long double take any 19
 * digits, and rounding that result again only goes wrong if it lies just halfway between two doubles. */
static inline bool scale_exactly(uint64_t digits, int64_t exponent, double *value) {
  int64_t size = llabs(exponent);
  if (digits <= (uint64_t)1 << DBL_MANT_DIG && size <= LARGEST_EXACT_POWER) {
    *value = exponent < 0 ? (double)(int64_t)digits / POWERS[size] : (double)(int64_t)digits * POWERS[size];
    return true;
  }
  if (LDBL_MANT_DIG != 64 || size > LARGEST_LONG_POWER) return false;
  long double power = (long double)POWERS[size / 2] * POWERS[size - size / 2];
  long double scaled = exponent < 0 ? digits / power : digits * power;
  *value = (double)scaled;
  long double mirrored = scaled + (scaled - *value);
  return scaled == *value || mirrored != (double)mirrored;
}

/* ---- Reading ---- */

typedef struct {
  const char *at, *end;
  uint64_t digits; /* wraps around */
  int64_t count;
} scanner;

static inline bool take(scanner *s, const char *word) {
  size_t length = strlen(word);
  if ((size_t)(s->end - s->at) < length || memcmp(s->at, word, length) != 0) return false;
  s->at += length;
  return true;
}

static inline bool take_last(scanner *s, const char *word) {
  size_t length = strlen(word);
  if ((size_t)(s->end - s->at) < length || memcmp(s->end - length, word, length) != 0) return false;
  s->end -= length;
  return true;
}

static inline int64_t take_digits(scanner *s) {
  const char *first = s->at;
  for (; s->at < s->end && is_digit(*s->at); s->at++) s->digits = 10 * s->digits + (uint64_t)(*s->at - '0');
  s->count += s->at - first;
  return s->at - first;
}

/* Says whether it was a minus, which some locales write as U+2212. Signs come at random, so that takes no branch. */
static inline bool take_sign(scanner *s) {
  if (s->at == s->end) return false;
  char sign = *s->at;
  s->at += (sign == '-') | (sign == '+');
  return (sign == '-') | (sign & 0x80 && take(s, "\u2212"));
}

/* Gives the number of groups of thousands that follow, or -1 if one is not three digits. */
static int take_groups(scanner *s, char decimal, bool *has_mark) {
  const char *const separators[] = {decimal == '.' ? "," : ".", " ", "\u00a0", "\u202f", "'", "\u2019"};
  for (int i = 0; i < TY_COUNT_OF(separators); i++) {
    int groups = 0;
    for (; take(s, separators[i]); groups++)
      if (take_digits(s) != 3) return -1;
    *has_mark = groups > 0 && i == 0;
    if (groups > 0) return groups;
  }
  return 0;
}

static inline bool take_exponent(scanner *s, int64_t *exponent) {
  bool is_negative = take_sign(s);
  const char *first = s->at;
  for (; s->at < s->end && is_digit(*s->at); s->at++) *exponent = ty_min(10 * *exponent + *s->at - '0', INT64_MAX / 16);
  if (is_negative) *exponent = -*exponent;
  return s->at > first;
}

static bool overflows(const char *at, const char *end) {
  uint64_t value = 0;
  for (; at < end; at++)
    if (is_digit(*at) &&
        (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *at - '0', &value)))
      return true;
  return false;
}

static bool parse_number(const char *start, const char *end, char decimal, ty_csv_value *value) {
  scanner s = {start, end};
  bool is_negative = take_sign(&s), has_mark = false;
  const char *first = s.at;
  int64_t whole = take_digits(&s), places = 0, exponent = 0, groups = 0;
  bool may_have_groups = whole >= 1 && (whole <= 3) & (*first != '0');
  if (s.at < end && *s.at != decimal && may_have_groups) {
    scanner grouped = s;
    if ((groups = take_groups(&grouped, decimal, &has_mark)) < 0) return false;
    s = grouped;
  }
  bool has_fraction = s.at < end && *s.at == decimal;
  if (has_fraction) s.at++, places = take_digits(&s);
  const char *last = s.at;
  bool has_exponent = take(&s, "e") || take(&s, "E");
  if (s.count == 0 || (has_exponent && !take_exponent(&s, &exponent)) || s.at < end) return false;

  bool is_integer = !has_fraction && !has_exponent;
  bool has_one_triple = has_fraction ? groups == 0 && places == 3 : groups == 1 && has_mark;
  *value = (ty_csv_value){is_integer ? TY_CELL_INTEGER : TY_CELL_REAL,
                          .decimal = has_mark || has_fraction ? decimal : 0,
                          .is_two_way = may_have_groups && has_one_triple && !has_exponent,
                          .is_negative = is_negative,
                          .has_leading_zero = is_integer && whole > 1 && *start == '0',
                          .overflows = is_integer && s.count > SAFE_DIGITS && overflows(first, last),
                          .magnitude = s.digits};
  for (; s.count > SAFE_DIGITS && (*first == '0' || *first == decimal); first++) s.count -= *first == '0';
  double real;
  if (s.count > SAFE_DIGITS || !scale_exactly(s.digits, exponent - places, &real))
    real = round_digits(first, last, exponent - places);
  value->real = real * (1 - 2 * is_negative);
  return true;
}

static bool is_one_of(const char *at, const char *end, const char *const *words) {
  for (; *words; words++)
    if (**words == *at && strlen(*words) == (size_t)(end - at) && memcmp(*words, at, (size_t)(end - at)) == 0)
      return true;
  return false;
}

static void parse_word(const char *start, const char *end, ty_csv_value *value) {
  static const char *const MISSING[] = {"NA",   "N/A", "n/a",  "#N/A", "<NA>", "NaN", "nan",
                                        "-nan", "NAN", "NULL", "null", "None", NULL};
  static const char *const INFINITE[] = {"inf", "Inf", "INF", "infinity", "Infinity", NULL};
  scanner s = {start, end};
  bool is_negative = take_sign(&s);
  *value = (ty_csv_value){start == end ? TY_CELL_EMPTY : TY_CELL_TEXT, .real = NAN};
  if (s.at == end) return;
  if (is_one_of(start, end, MISSING)) value->kind = TY_CELL_MISSING;
  if (is_one_of(s.at, end, INFINITE)) *value = (ty_csv_value){TY_CELL_REAL, .real = is_negative ? -INFINITY : INFINITY};
}

void ty_csv_parse(const char *bytes, size_t length, char decimal, bool certain, ty_csv_value *value) {
  scanner s = {bytes, bytes + length};
  while (take(&s, " ") || take(&s, "\u00a0")) {
  }
  while (take_last(&s, " ") || take_last(&s, "\u00a0")) {
  }
  const char *end = s.end;
  bytes = s.at;
  if (parse_number(bytes, end, decimal, value)) return;
  /* Points alone do not show a decimal comma: 192.168.100.200 is no number. */
  bool tries_other = !certain && (decimal == ',' || memchr(bytes, ',', (size_t)(end - bytes)));
  if (!tries_other || !parse_number(bytes, end, decimal == '.' ? ',' : '.', value)) parse_word(bytes, end, value);
}

/* Most cells are a few digits, perhaps with a minus and a mark. A loop over them would end at an unpredictable branch,
 * so they are taken as one word, whose lowest byte is the first. */
static inline bool parse_short_number(const ty_csv_cell *cell, char decimal, ty_csv_value *value) {
  const uint64_t ones = 0x0101010101010101;
  bool is_negative = cell->bytes[0] == '-';
  const char *first = cell->bytes + is_negative;
  size_t length = cell->length - is_negative;
  uint64_t word;
  if (length == 0 || cell->length > sizeof word) return false;
  memcpy(&word, cell->bytes, sizeof word);
  word = (word >> 8 * is_negative ^ '0' * ones) << 8 * (sizeof word - length);
  uint64_t others = (word | ((word & 0x7f * ones) + (0x80 - 10) * ones)) & 0x80 * ones;
  int places = 0, whole = (int)length;
  if (others) {
    places = __builtin_clzll(others) / 8, whole -= places + 1;
    if (others & (others - 1) || whole == 0 || first[whole] != decimal) return false;
    uint64_t before = (others >> 7) - 1;
    word = (word & before) << 8 | (word & ~(before << 8 | 0xff));
  }
  /* Neighbours join into numbers of two digits, then of four, then of eight. */
  word = (10 * word + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (100 * word + (word >> 16)) & 0x0000ffff0000ffff;
  word = (10000 * word + (word >> 32)) & 0xffffffff;
  bool starts_with_zero = *first == '0';
  *value = (ty_csv_value){others ? TY_CELL_REAL : TY_CELL_INTEGER,
                          .decimal = others ? decimal : 0,
                          .is_two_way = (places == 3) & (whole <= 3) & !starts_with_zero,
                          .is_negative = is_negative,
                          .has_leading_zero = !others & (whole > 1) & starts_with_zero & !is_negative,
                          .magnitude = word,
                          .real = (double)(int64_t)word / POWERS[places] * (1 - 2 * is_negative)};
  return true;
}

void ty_csv_read_cell(const ty_csv_cell *cell, const ty_csv_options *options, char decimal, ty_csv_value *value) {
  if (options->decimal) decimal = options->decimal;
  if (!parse_short_number(cell, decimal, value))
    ty_csv_parse(cell->bytes, cell->length, decimal, options->decimal, value);
  for (int64_t i = 0; options->missing && i < options->missing->count; i++)
    if (cell->length > 0 && strcmp(cell->bytes, options->missing->values[i].bytes) == 0)
      *value = (ty_csv_value){TY_CELL_MISSING, .real = NAN};
}

/* ---- Writing ---- */

typedef struct {
  uint64_t digits;
  int exponent;
} decimal_number;

static bool gives(decimal_number number, double wanted, bool is_single) {
  char text[TY_CSV_NUMBER_BYTES];
  double value;
  if (!scale_exactly(number.digits, number.exponent, &value))
    value = round_digits(text, put_integer(text, number.digits), number.exponent);
  return (is_single ? (float)value : value) == wanted;
}

static decimal_number printed(double value, int count) {
  char text[2 * TY_CSV_NUMBER_BYTES];
  const char *letter = text;
  uint64_t digits = 0;
  snprintf(text, sizeof text, "%.*e", count - 1, value);
  for (; *letter != 'e'; letter++)
    if (is_digit(*letter)) digits = 10 * digits + (uint64_t)(*letter - '0');
  return (decimal_number){digits, (int)strtol(letter + 1, NULL, 10) - (count - 1)};
}

/* Tries ever more digits. Up to DBL_DIG of them, any that give the value are the same but for zeros at the end, unless
 * it is subnormal. Printing is slow, so they are rounded from one long print, unless that ends just halfway. */
static decimal_number shortest(double value, bool is_single) {
  decimal_number full = printed(value, SAFE_DIGITS);
  int count = value < (is_single ? FLT_MIN : DBL_MIN) ? 1 : is_single ? FLT_DIG : DBL_DIG;
  uint64_t unit = 1;
  for (int i = count; i < SAFE_DIGITS; i++) unit *= 10;
  for (; unit > 1; count++, unit /= 10) {
    decimal_number near = {(full.digits + unit / 2) / unit, full.exponent + SAFE_DIGITS - count};
    if (full.digits % unit == unit / 2) near = printed(value, count);
    if (gives(near, value, is_single)) return near;
    /* The gap above a power of two is twice the one below. */
    near.digits++;
    if (frexp(value, &(int){0}) == 0.5 && gives(near, value, is_single)) return near;
  }
  return full;
}

int ty_csv_format_real(double value, bool is_single, char *text) {
  enum { LEAST_PLAIN = -3, MOST_PLAIN = 16 };
  char digits[TY_CSV_NUMBER_BYTES], *next = text;
  if (signbit(value) && !isnan(value)) *next++ = '-';
  if (!isfinite(value) || value == 0) return (int)(stpcpy(next, isnan(value) ? "NaN" : value ? "inf" : "0.0") - text);
  decimal_number number = shortest(fabs(value), is_single);
  for (; number.digits % 10 == 0; number.digits /= 10) number.exponent++;
  int count = (int)(put_integer(digits, number.digits) - digits), whole = count + number.exponent;
  bool is_plain = whole >= LEAST_PLAIN && whole <= MOST_PLAIN;
  int point = is_plain ? whole : 1, end = is_plain ? (int)ty_max(count, point + 1) : count;
  for (int i = (int)ty_min(point - 1, 0); i < end; i++) {
    if (i == point) *next++ = '.';
    *next++ = i >= 0 && i < count ? digits[i] : '0';
  }
  return (int)(next - text) + (is_plain ? 0 : sprintf(next, "e%+03d", whole - 1));
}

/* ---- Strings ---- */

/* Such as 5%, $5 or (5), or 1/2 and 1-2, which would become days of this year. A whole date has two such marks. */
static bool is_amount(const char *bytes, size_t length) {
  size_t digits = 0, signs = 0, slashes = 0;
  for (const char *at = bytes; at < bytes + length; at++) {
    if (!is_digit(*at) && !strchr(" .,/-%()$\u00a3\u00a5\u20ac", *at)) return false;
    digits += is_digit(*at), signs += !is_digit(*at) && !strchr(" .,", *at), slashes += *at == '/' || *at == '-';
  }
  return digits > 0 && signs > 0 && slashes <= 1;
}

/* Apostrophes that the string starts with are passed over, so that reading can tell the added one from them. */
bool ty_csv_needs_apostrophe(const char *bytes, size_t length) {
  ty_csv_value value;
  while (length > 0 && (*bytes == '\'' || *bytes == ' ')) bytes++, length--;
  if (length > 0 && strchr("=+-@\t\r\n", *bytes)) return true;
  ty_csv_parse(bytes, length, ',', false, &value);
  return ty_csv_is_number(value.kind) || is_amount(bytes, length);
}

ty_scalar ty_csv_string(const ty_csv_cell *cell) {
  bool drops = cell->is_quoted && cell->bytes[0] == '\'' && ty_csv_needs_apostrophe(cell->bytes, cell->length);
  return (ty_scalar){TY_SCALAR_STRING, .bytes = cell->bytes + drops, .length = cell->length - drops};
}
