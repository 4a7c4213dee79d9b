#include "devices/usage.h"

ty_status ty_usage_await(const ty_usage *usage, ty_stream *stream, bool writes) {
  for (int i = 1; !writes && stream && i < TY_USAGE_MARKS; i++)
    if (usage->marks[i].stream == stream) return TY_OK; /* it waited for this write before */
  for (int i = 0; i < (writes ? TY_USAGE_MARKS : 1); i++) TY_TRY(ty_mark_await(usage->marks[i], stream));
  return TY_OK;
}

/* The stream's own, or else one whose work is done, or NULL. */
static ty_mark *slot_for_read(ty_usage *usage, const ty_stream *stream) {
  ty_mark *slot = NULL;
  for (ty_mark *read = usage->marks + 1; read < usage->marks + TY_USAGE_MARKS; read++) {
    if (read->stream == stream) return read;
    if (!slot && !ty_mark_is_pending(*read)) slot = read;
  }
  return slot;
}

ty_status ty_usage_add(ty_usage *usage, ty_mark mark, bool writes) {
  if (writes) {
    *usage = (ty_usage){{mark}};
    return TY_OK;
  }
  ty_mark *slot = slot_for_read(usage, mark.stream);
  if (!slot) {
    /* If there is no slot for one more reader, this stream waits for another reader, and then takes that one's slot. */
    slot = &usage->marks[1];
    TY_TRY(ty_mark_await(*slot, mark.stream));
    mark = ty_stream_mark(mark.stream);
  }
  if (slot->stream != mark.stream || slot->tick < mark.tick) *slot = mark;
  return TY_OK;
}

void ty_usage_poll(const ty_usage *usage) {
  for (int i = 0; i < TY_USAGE_MARKS; i++) ty_mark_poll(usage->marks[i]);
}

static bool take_latest(ty_mark *latest, const ty_usage *usage) {
  for (const ty_mark *mark = usage->marks; mark < usage->marks + TY_USAGE_MARKS; mark++) {
    if (!ty_mark_is_pending(*mark)) continue;
    if (latest->stream && latest->stream != mark->stream) return false;
    if (mark->tick > latest->tick) *latest = *mark;
  }
  return true;
}

bool ty_usage_merge(ty_usage *usage, const ty_usage *other) {
  ty_mark latest = {NULL, 0};
  if (!take_latest(&latest, usage) || !take_latest(&latest, other)) return false;
  *usage = (ty_usage){{latest}};
  return true;
}
