/* The random numbers of attention's dropout. One Philox counter serves a group of eight scores, which are those that a
 * GPU's thread holds of a 16 by 16 block: the queries a and a + 8, with the keys b, b + 1, b + 8 and b + 9 for an even
 * b. */
#pragma once

#include "plans/attention/attention_dropout.h"
#include "plans/creation/fill_formulas.h"

FORMULA ty_uint32 kept_pair(ty_uint32 bits, ty_uint32 threshold) {
  return ((bits & 0xffff) >= threshold) | (bits >> TY_DROPOUT_BITS >= threshold) << 1;
}

/* A bit for each score in the group of that query and key. */
FORMULA ty_uint32 kept_in_group(ty_uint64 seed, ty_uint32 threshold, ty_uint64 batch, ty_uint32 query, ty_uint32 key) {
  random_bits bits = philox(seed, batch, joined(query & ~8U, key & ~9U));
  return kept_pair(bits.x, threshold) | kept_pair(bits.y, threshold) << 2 | kept_pair(bits.z, threshold) << 4 |
         kept_pair(bits.w, threshold) << 6;
}

FORMULA ty_uint32 place_in_group(ty_uint32 query, ty_uint32 key) { return (key & 8) / 2 + (query & 8) / 4 + (key & 1); }

/* For an element of the plan's array. */
FORMULA bool is_kept_at(const ty_attention_dropout_plan *plan, ty_int64 index) {
  ty_int64 row = index / plan->keys;
  ty_uint32 query = (ty_uint32)(plan->first_query + row % plan->queries), key = (ty_uint32)(index % plan->keys);
  ty_uint32 kept = kept_in_group(*(const ty_uint64 *)plan->dropout.seed, plan->dropout.threshold,
                                 (ty_uint64)(row / plan->queries), query, key);
  return kept >> place_in_group(query, key) & 1;
}
