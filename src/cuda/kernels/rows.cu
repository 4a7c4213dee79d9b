/* A row, or if SPLIT a tile of one, in the registers of a team. Packs are always aligned, so the first and last of a
 * RAGGED row reach past it. They are read whole, which cannot leave the page, and written an element at a time. */
#include "cuda/kernels/team.cu"

#define X(operand, name, format, access) typedef format source_format;
INPUTS(X)
#undef X

typedef pack<source_format, WIDTH> source_pack;
typedef pack<RESULT, WIDTH> result_pack;

constexpr int SLOTS = LANES * STEPS * WIDTH;

struct piece {
  ty_int64 row, tile;
  ty_int64 column, element; /* of slot 0, in the row and in the array */
  int first, end;           /* the slots that belong to the row */
};

FORMULA piece piece_of(const gpu_rows &rows, ty_uint32 block) {
  ty_int64 tile = SPLIT ? peel(block, rows.tiles) : 0, row = team_in_grid(block);
  int lead = RAGGED ? (ty_uint64)(row * rows.length) % WIDTH : 0;
  ty_int64 column = tile * SLOTS - lead;
  int end = row < rows.count ? (int)min(rows.length - column, (ty_int64)SLOTS) : 0;
  return {row, tile, column, row * rows.length + column, tile == 0 ? lead : 0, end};
}

FORMULA int slot_at(int step) { return item_at(step) * WIDTH; }
FORMULA bool has_pack(const piece &own, int step) { return slot_at(step) < own.end; }

FORMULA bool has_element(const piece &own, int step, int i) {
  return RAGGED ? (step > 0 || slot_at(0) + i >= own.first) && slot_at(step) + i < own.end : has_pack(own, step);
}

FORMULA bool has_whole_pack(const piece &own, int step) {
  return has_element(own, step, 0) && has_element(own, step, WIDTH - 1);
}

FORMULA source_pack pack_of(T value) {
  source_pack all;
  UNROLLED for (int i = 0; i < WIDTH; i++) all.at[i] = written(source_format(), value);
  return all;
}

FORMULA void fill_outside(source_pack (&held)[STEPS], const piece &own, source_pack filler) {
  UNROLLED for (int step = 0; step < STEPS; step++) {
    if (has_whole_pack(own, step)) continue;
    source_pack edge = held[step];
    UNROLLED for (int i = 0; i < WIDTH; i++) edge.at[i] = has_element(own, step, i) ? edge.at[i] : filler.at[i];
    held[step].whole = edge.whole;
  }
}

/* Slots outside the row get `filler`. */
FORMULA void load_piece(source_pack (&held)[STEPS], const gpu_rows &rows, const piece &own, T filler) {
  const source_pack *packs = (const source_pack *)((const source_format::stored *)rows.data + own.element) + item_at(0);
  UNROLLED for (int step = 0; step < STEPS; step++) {
    held[step].whole = pack_of(filler).whole;
    if (has_pack(own, step)) held[step].whole = packs[step * WARP_LANES].whole;
  }
  if (RAGGED) fill_outside(held, own, pack_of(filler));
}

FORMULA void store_pack(const gpu_rows &rows, const piece &own, int step, const T (&values)[WIDTH]) {
  RESULT::stored *address = (RESULT::stored *)rows.result + own.element + slot_at(0) + step * WARP_LANES * WIDTH;
  result_pack results;
  UNROLLED for (int i = 0; i < WIDTH; i++) results.at[i] = written(RESULT(), values[i]);
  if (!RAGGED && has_pack(own, step)) results.store((char *)address);
  if (!RAGGED) return;
  /* The compiler would split a plain store, to share parts of it with those below. */
  if (has_whole_pack(own, step)) return __stwb((result_pack::word *)address, results.whole);
  UNROLLED for (int i = 0; i < WIDTH; i++) {
    if (has_element(own, step, i)) address[i] = results.at[i];
  }
}
