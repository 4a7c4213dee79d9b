/* A model in shards of safetensors or of PyTorch's: an index in JSON, whose weight_map gives the file that holds each
 * tensor. */
#include "io/formats.h"

#include <string.h>
#include <unistd.h>

/* Only the text is judged. A shard may be a symbolic link to anywhere, as those in Hugging Face's cache are. */
static bool stays_in_folder(const char *path) {
  if (path[0] == '/') return false;
  for (const char *part = path; *part; part += strspn(part, "/")) {
    size_t length = strcspn(part, "/");
    if (length == 2 && strncmp(part, "..", 2) == 0) return false;
    part += length;
  }
  return true;
}

static ty_status check_shard_name(const json_t *value) {
  const char *shard = json_string_value(value);
  if (!ty_json_is_name(value) || !*shard) return TY_BAD_FILE("its shard is not a file name");
  return stays_in_folder(shard) ? TY_OK : TY_BAD_FILE("its shard '%.200s' is outside the index's folder", shard);
}

/* Gives each shard the set of names that are wanted from it. */
static ty_status group_by_shard(ty_loader *loader, json_t *weight_map, json_t *shards) {
  const char *name;
  json_t *value;
  json_object_foreach(weight_map, name, value) {
    bool wanted;
    TY_TRY(ty_failing_in("tensor", name, check_shard_name(value)));
    TY_TRY(ty_loader_wants(loader, name, &wanted));
    if (!wanted) continue;
    const char *shard = json_string_value(value);
    if (!json_object_get(shards, shard)) TY_TRY(ty_json_put(shards, shard, json_object()));
    TY_TRY(ty_json_put(json_object_get(shards, shard), name, json_null()));
  }
  return TY_OK;
}

ty_status ty_shard_lacks(const char *name) {
  return TY_BAD_FILE("it lacks the tensor '%.200s' that the index promises", name);
}

static ty_status read_either_kind(ty_loader *loader, ty_source *file, json_t *names) {
  uint8_t start[256];
  int64_t size;
  TY_TRY(ty_peek(file, start, sizeof start, &size));
  if (ty_is_zip(start, size) || ty_is_pytorch(start, size)) return ty_read_pytorch_shard(loader, file, names);
  return ty_read_safetensors_shard(loader, file, names);
}

static ty_status read_shard(ty_loader *loader, const char *shard, json_t *names) {
  char path[PATH_MAX];
  ty_source file;
  TY_TRY(ty_path_beside(loader->path, shard, path));
  TY_TRY(ty_open_source(path, &file));
  ty_status status = read_either_kind(loader, &file, names);
  close(file.descriptor);
  return status;
}

ty_status ty_read_shards(ty_loader *loader, ty_source *index) {
  json_auto_t *fields = NULL, *shards = json_object();
  if (!shards) return TY_NO_HOST_MEMORY();
  TY_TRY(ty_read_json(index, index->size, "index", &fields));
  json_t *weight_map = json_object_get(fields, "weight_map"), *names;
  if (!json_is_object(weight_map)) return TY_BAD_FILE("it is JSON, but not an index of shards: it has no weight_map");
  TY_TRY(ty_loader_set_metadata(loader, json_object_get(fields, "metadata")));
  TY_TRY(group_by_shard(loader, weight_map, shards));
  const char *shard;
  json_object_foreach(shards, shard, names) TY_TRY(ty_failing_in("shard", shard, read_shard(loader, shard, names)));
  return TY_OK;
}
