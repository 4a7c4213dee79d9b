/* Which file of a model's folder has its weights. */
#include "io/formats.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* In the order that transformers prefers. */
static const char *const USUAL[] = {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                                    "pytorch_model.bin.index.json"};
static const char *const EXTENSIONS[] = {".safetensors", ".index.json", ".gguf", ".pt",
                                         ".pth",         ".bin",        ".ckpt", ".npz"};
/* Hidden files, and what a trainer saves beside the weights. */
static const char *const OTHERS[] = {".*", "training_args.*", "optimizer.*", "scheduler.*", "scaler.*", "rng_state*"};

static int may_be_weights(const struct dirent *entry) {
  const char *name = entry->d_name;
  bool has_extension = false;
  for (int i = 0; i < TY_COUNT_OF(EXTENSIONS); i++) has_extension |= ty_has_extension(name, EXTENSIONS[i]);
  for (int i = 0; i < TY_COUNT_OF(OTHERS); i++)
    if (fnmatch(OTHERS[i], name, 0) == 0) return false;
  /* A shard is read through its index, and a part of GGUF through the first. */
  bool is_part = fnmatch("*-[0-9][0-9][0-9][0-9][0-9]-of-[0-9]*", name, 0) == 0;
  return has_extension && (!is_part || fnmatch("*-00001-of-*.gguf", name, 0) == 0);
}

static ty_status join(const char *folder, const char *name, char *path) {
  int length = snprintf(path, PATH_MAX, "%s%s%s", folder, ty_has_extension(folder, "/") ? "" : "/", name);
  return length < PATH_MAX ? TY_OK : ty_system_error(ENAMETOOLONG);
}

static ty_status choose(const char *folder, struct dirent **entries, int count, char *path) {
  enum { SHOWN = 8 };
  char list[SHOWN * 104] = "";
  for (int usual = 0; usual < TY_COUNT_OF(USUAL); usual++)
    for (int i = 0; i < count; i++)
      if (strcmp(entries[i]->d_name, USUAL[usual]) == 0) return join(folder, USUAL[usual], path);
  if (count == 1) return join(folder, entries[0]->d_name, path);
  if (count == 0)
    return TY_BAD_FILE("%s, with no weights such as model.safetensors or an index of shards", strerror(EISDIR));
  for (int i = 0, length = 0; i < ty_min(count, SHOWN); i++)
    length += sprintf(list + length, "%s%.100s", i > 0 ? ", " : "", entries[i]->d_name);
  return TY_BAD_FILE("the folder has %d files of weights, so give the path of one: %s%s", count, list,
                     count > SHOWN ? ", ..." : "");
}

ty_status ty_find_weights(const char **path, char *room) {
  struct stat status;
  struct dirent **entries;
  if (stat(*path, &status) != 0 || !S_ISDIR(status.st_mode)) return TY_OK;
  int count = scandir(*path, &entries, may_be_weights, versionsort);
  if (count < 0) return ty_system_error(errno);
  ty_status outcome = choose(*path, entries, count, room);
  if (outcome == TY_OK) *path = room;
  for (int i = 0; i < count; i++) free(entries[i]);
  free(entries);
  return outcome;
}
