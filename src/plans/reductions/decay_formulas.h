/* A step of a decaying sum. */
#pragma once

#include "plans/reductions/decay.h"

typedef struct {
  double sum, level;
} ty_decaying;

/* A running maximum seldom changes, so most steps need no exponential. */
FORMULA ty_decaying with_term(ty_decaying before, double term, double level) {
  bool decays = level != before.level && before.sum != 0;
  ty_decaying after = {(decays ? before.sum * exp(-fabs(level - before.level)) : before.sum) + term, level};
  return after;
}
