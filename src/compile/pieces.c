/* Reading the sources of an array that is put together from copies, as by cat, roll or pad. The chain that reads it is
 * cut into regions, each of which lies within one piece, and reads what that piece was copied from. So a stencil that
 * wraps around is one kernel for the inside and a few small ones for the edges, and the copies are dropped later. */
#include "compile/chains.h"
#include "compile/walks.h"

#include <stdlib.h>

/* Smaller copies cost less than the launches of the edges. */
enum { LEAST_ELEMENTS = 1 << 18 };
/* Enough for a grid of three dimensions. The last bounds the search, as a piece may be copied from another. */
enum { MOST_PIECES = 8, MOST_REGIONS = 27, MOST_TRIES = 2048 };
/* Regions with short or strided rows are slow, so they may hold only a share of the elements. */
enum { SHORT_ROW = 32, SHORT_SHARE = 16 };

typedef struct {
  int last_writer; /* steps count from 1 */
  int piece_count, pieces[MOST_PIECES];
  bool is_spoilt; /* by a writer that is no piece, or a reader that needs the array anyway */
} note;

typedef struct {
  const ty_program *program;
  note *notes;
  int last_effect;
  const ty_step *reader;
  int region_count;
  ty_chain regions[MOST_REGIONS];
} cutting;

/* ---- Pieces ---- */

static bool is_copy(const ty_step *step) {
  const ty_chain *chain = &step->plan->chain;
  return step->kind == TY_STEP_chain && chain->link_count == 1 && chain->links[0].op == TY_OP_copy;
}

/* What step `number` copies into the array. Repeated copies may have been joined into one with several outputs. */
static void find_piece(const cutting *c, int number, int array, ty_chain *piece) {
  const ty_chain *copy = &c->program->steps.items[number - 1].plan->chain;
  uint32_t others = 0;
  for (int i = 0; i < copy->output_count; i++) others |= (uint32_t)(ty_array_at(copy->operands[i].data) != array) << i;
  ty_prune_chain(copy, others, piece);
}

/* Any other lone copy gives a layout or a dtype that is worth having. */
static bool is_clone(const ty_chain *copy) {
  return copy->operands[1].dtype == copy->operands[0].dtype && ty_is_dense(copy, &copy->operands[1]);
}

/* Pieces do not overlap, so each element has one value for good. */
static void note_write(cutting *c, int number, int array) {
  note *written = &c->notes[array];
  written->is_spoilt |= !is_copy(&c->program->steps.items[number - 1]) || written->piece_count == MOST_PIECES ||
                        written->last_writer == number;
  written->last_writer = number;
  for (int i = 0; i < written->piece_count && !written->is_spoilt; i++) {
    ty_chain earlier, later;
    find_piece(c, written->pieces[i], array, &earlier);
    find_piece(c, number, array, &later);
    written->is_spoilt = !ty_outputs_lie_apart(&earlier, &later);
  }
  if (!written->is_spoilt) written->pieces[written->piece_count++] = number;
}

static bool source_is_unchanged(const cutting *c, const ty_chain *piece, int number, int array) {
  int source = piece->operands[1].data ? ty_array_at(piece->operands[1].data) : array;
  return source == array || (c->notes[source].last_writer < number && !c->program->arrays.items[source].is_tied &&
                             !ty_writes_array(c->reader, source));
}

static bool is_in_pieces(const cutting *c, int array) {
  const note *found = &c->notes[array];
  if (found->is_spoilt || found->piece_count < 1 || found->pieces[0] < c->last_effect ||
      c->program->arrays.items[array].role != TY_INTERMEDIATE || ty_writes_array(c->reader, array))
    return false;
  ty_chain piece;
  for (int i = 0; i < found->piece_count; i++) {
    find_piece(c, found->pieces[i], array, &piece);
    if (!source_is_unchanged(c, &piece, found->pieces[i], array)) return false;
  }
  return found->piece_count > 1 || is_clone(&piece);
}

/* ---- Regions ---- */

/* Gives 0 if there is none. */
static int find_input_in_pieces(const cutting *c, const ty_chain *region) {
  for (int i = region->output_count; i < region->operand_count; i++)
    if (region->operands[i].data && is_in_pieces(c, ty_array_at(region->operands[i].data))) return i;
  return 0;
}

/* Takes in the piece that the input starts in, or else cuts the region where the input leaves that piece. */
static bool inline_or_cut(cutting *c, ty_chain *region, int input) {
  int array = ty_array_at(region->operands[input].data);
  for (int i = 0; i < c->notes[array].piece_count; i++) {
    ty_chain piece, parts[2];
    find_piece(c, c->notes[array].pieces[i], array, &piece);
    if (ty_inline_chain(&piece, region, input, &parts[0])) return *region = parts[0], true;
    if (c->region_count == MOST_REGIONS || !ty_cut_at_edge(&piece, region, input, parts)) continue;
    *region = parts[0];
    c->regions[c->region_count++] = parts[1];
    return true;
  }
  return false;
}

static bool has_long_rows(const ty_chain *region) {
  return region->sizes[0] >= SHORT_ROW && region->operands[0].strides[0] == ty_size_of(region->operands[0].dtype);
}

static bool cut_into_regions(cutting *c, const ty_step *step) {
  const ty_chain *chain = &step->plan->chain;
  c->reader = step;
  if (step->kind != TY_STEP_chain || step->can_fault || is_copy(step) || chain->numel < LEAST_ELEMENTS ||
      !find_input_in_pieces(c, chain))
    return false;
  memcpy(&c->regions[0], chain, step->plan_bytes);
  c->region_count = 1;
  int64_t in_short_rows = 0, tries = 0;
  for (ty_chain *region = c->regions; region < c->regions + c->region_count; region++) {
    for (int input; (input = find_input_in_pieces(c, region));)
      if (++tries > MOST_TRIES || !inline_or_cut(c, region, input)) return false;
    in_short_rows += has_long_rows(region) ? 0 : region->numel;
  }
  return in_short_rows <= chain->numel / SHORT_SHARE;
}

/* ---- The pass ---- */

static void note_last_step(cutting *c) {
  int number = c->program->steps.count;
  const ty_step *step = &c->program->steps.items[number - 1];
  if (ty_has_effects(step)) c->last_effect = number;
  TY_EACH(use, step->uses)
    if (use->writes) note_write(c, number, use->array);
}

/* Moves the step to the end of the program, or puts one there for each of its regions. Only those add to the budget. */
static ty_status append_step(ty_program *program, cutting *c, ty_step *step) {
  if (!cut_into_regions(c, step)) {
    TY_APPEND(NULL, program->steps, 0);
    program->steps.items[program->steps.count - 1] = *step;
    *step = (ty_step){0};
    note_last_step(c);
    return TY_OK;
  }
  TY_TRY(ty_program_charge(program, (size_t)c->region_count * sizeof *step));
  for (int i = 0; i < c->region_count; i++) {
    ty_any_plan plan = {.chain = c->regions[i]};
    TY_APPEND(NULL, program->steps, .device = step->device, .name = step->name, .recomputation = step->recomputation);
    TY_TRY(ty_set_plan(program, &program->steps.items[program->steps.count - 1], TY_STEP_chain, &plan));
    note_last_step(c);
  }
  return TY_OK;
}

static ty_status read_sources(ty_program *program, cutting *c) {
  __typeof__(program->steps) given = program->steps;
  program->steps = (__typeof__(given)){0};
  TY_EACH(step, given)
    TY_EACH(use, step->uses) c->notes[use->array].is_spoilt |= step->kind != TY_STEP_chain;
  ty_status status = TY_OK;
  TY_EACH(step, given) {
    if (status == TY_OK) status = append_step(program, c, step);
    ty_drop_step(step);
  }
  free(given.items);
  return status;
}

ty_status ty_read_sources_of_pieces(ty_program *program) {
  cutting *c = calloc(1, sizeof *c);
  note *notes = calloc((size_t)program->arrays.count + 1, sizeof *notes);
  if (c) c->program = program, c->notes = notes;
  ty_status status = c && notes ? read_sources(program, c) : TY_NO_HOST_MEMORY();
  free(notes);
  free(c);
  return status;
}
