/* Turns the rows of every subject into the tables of tycho.core. */
#include "binding/declared.h"

#include <string.h>

static const struct {
  const char *table;
  const function_row *rows;
} function_groups[] = {
    {"functions", generator_functions},  {"functions", query_functions},    {"functions", scope_functions},
    {"functions", shape_functions},      {"functions", arena_functions},    {"functions", buffer_functions},
    {"functions", synced_functions},     {"functions", system_functions},   {"functions", file_functions},
    {"memory", memory_functions},        {"cuda", gpu_functions},           {"cuda", guard_functions},
    {"cuda", stream_functions},          {"cuda", kernel_functions},        {"internal", internal_functions},
    {"internal", lua_body_functions},    {"internal", profiling_functions}, {"internal", tape_functions},
    {"internal", layout_functions},      {"internal", journal_functions},   {"internal", optim_functions},
    {"internal", compiling_functions},   {"internal", signature_functions}, {"internal", tracing_functions},
    {"internal", fingerprint_functions}, {"internal", table_functions},     {"internal", tree_functions},
    {"functions", autocast_functions},   {"internal", role_functions},      {"internal", json_functions},
    {"internal", encoder_functions},     {"internal", hub_functions},       {"functions", default_dtype_functions},
};

static const struct {
  const object_kind *kind;
  const function_row *rows;
} method_groups[] = {
    {&tensor_kind, indexing_methods},
    {&tensor_kind, ordering_methods},
    {&tensor_kind, lifetime_methods},
    {&shape_kind, shape_methods},
    {&arena_kind, arena_methods},
    {&buffer_kind, buffer_methods},
    {&synced_kind, synced_methods},
    {&guard_kind, guard_methods},
    {&stream_kind, stream_methods},
    {&event_kind, event_methods},
    {&kernel_kind, kernel_methods},
    {&generator_kind, generator_methods},
    {&watcher_kind, watcher_methods},
    {&profile_kind, profile_methods},
    {&recording_kind, recording_methods},
    {&journal_kind, journal_methods},
    {&autocast_kind, autocast_methods},
    {&download_kind, download_methods},
    {&dtype_block_kind, dtype_block_methods},
};

/* Its address is the registry's key for the module, which a second require gets again. */
static const char module_key;

static bool is_metamethod(const char *name) { return strncmp(name, "__", 2) == 0; }

void prepare_function(function *self, const function_row *row, module_state *state, const object_kind *owner) {
  const char *parameters = row->parameters;
  *self = (function){*row, row->name, state, .is_metamethod = is_metamethod(row->name)};
  if (self->is_metamethod) self->title = owner && strcmp(row->name, "__call") == 0 ? owner->noun : row->name + 2;
  if (strcmp(row->name, "__newindex") == 0) self->title = "index assignment";
  if (self->is_metamethod && row->declared_name && !is_metamethod(row->declared_name)) self->title = row->declared_name;
  if (row->body == map_operands) self->op = ty_elementwise_op((ty_op_id)row->variant);
  self->gives_self = row->name[strlen(row->name) - 1] == '_';
  self->variadic = strstr(parameters, "...") != NULL;

  size_t first_length = strcspn(parameters, " ");
  if (owner && strlen(owner->noun) == first_length && strncmp(parameters, owner->noun, first_length) == 0)
    self->self_kind = owner;

  self->listed = *parameters != '\0';
  int optional = 0;
  for (const char *letter = parameters; *letter; letter++) {
    self->listed += *letter == ' ';
    optional += *letter == '?';
  }
  self->required = self->listed - optional;
  for (const char *word = row->options; word && *word; word = strchr(word + 1, ' ')) self->option_count++;
}

function *new_functions(lua_State *L, int count) {
  function *functions = lua_newuserdatauv(L, (size_t)count * sizeof *functions, 0);
  lua_rawsetp(L, LUA_REGISTRYINDEX, functions);
  return functions;
}

static void add_function(lua_State *L, int table, const object_kind *owner, const char *name, function *self) {
  if (is_metamethod(name))
    lua_rawgetp(L, LUA_REGISTRYINDEX, owner);
  else
    lua_pushvalue(L, table);
  if (!is_metamethod(name) && lua_getfield(L, -1, name) != LUA_TNIL)
    luaL_error(L, "two functions are named '%s'", name);
  lua_settop(L, table + 1);
  lua_pushlightuserdata(L, self);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tensor_kind);
  if (self->row.shortcut) {
    lua_pushvalue(L, table);
    lua_pushcclosure(L, self->row.shortcut, EXTRA_UPVALUE);
  } else {
    lua_pushcclosure(L, trampoline, TENSOR_METATABLE_UPVALUE);
  }
  lua_setfield(L, -2, name);
  lua_pop(L, 1);
}

/* Into the table on top of the stack, which it pops. */
static void add_rows(lua_State *L, const function_row *rows, module_state *state, const object_kind *owner) {
  int count = 0;
  while (rows[count].name) count++;
  function *functions = new_functions(L, count);
  for (int i = 0; i < count; i++) {
    prepare_function(&functions[i], &rows[i], state, owner);
    if (rows == file_functions && !(state->permissions & TY_LUA_FILES)) functions[i].row.body = refuse_files;
    add_function(L, lua_gettop(L), owner, rows[i].name, &functions[i]);
  }
  lua_pop(L, 1);
}

static void push_methods(lua_State *L, module_state *state) {
  lua_newtable(L);
  for (const object_kind *const *kind = all_kinds; *kind; kind++) {
    open_kind(L, *kind);
    lua_setfield(L, -2, (*kind)->noun);
  }
  for (size_t i = 0; i < sizeof method_groups / sizeof *method_groups; i++) {
    lua_getfield(L, -1, method_groups[i].kind->noun);
    add_rows(L, method_groups[i].rows, state, method_groups[i].kind);
  }
}

static void add_declared_rows(lua_State *L, int module, module_state *state) {
  int count = 0;
  while (declared_rows[count].row.name) count++;
  function *functions = new_functions(L, count);
  lua_getfield(L, module, "methods");
  for (int i = 0; i < count; i++, lua_pop(L, 1)) {
    const declared_row *declared = &declared_rows[i];
    const object_kind *owner = declared->table ? NULL : &tensor_kind;
    luaL_getsubtable(L, owner ? module + 1 : module, owner ? owner->noun : declared->table);
    prepare_function(&functions[i], &declared->row, state, owner);
    add_function(L, lua_gettop(L), owner, declared->row.name, &functions[i]);
  }
  open_autocast(L, module + 1);
  lua_pop(L, 1);
}

static int call_without_table(lua_State *L) {
  luaL_checkany(L, 1);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_replace(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

/* ty.cuda is a table, and ty.cuda(t) still has to be t:cuda(). */
static void make_cuda_callable(lua_State *L, int module) {
  lua_getfield(L, module, "cuda");
  lua_createtable(L, 0, 1);
  lua_getfield(L, module, "methods");
  lua_getfield(L, -1, "tensor");
  lua_getfield(L, -1, "cuda");
  lua_pushcclosure(L, call_without_table, 1);
  lua_setfield(L, module + 2, "__call");
  lua_settop(L, module + 2);
  lua_setmetatable(L, module + 1);
  lua_settop(L, module);
}

bool ty_lua_open_core(lua_State *L, unsigned permissions, ty_budget *budget) {
  luaL_checkversion(L);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &module_key) == LUA_TTABLE) return false;
  if (strcmp(ty_version(), TY_VERSION) != 0)
    luaL_error(L, "the Lua binding is version %s, but the engine is %s", TY_VERSION, ty_version());

  module_state *state = open_state(L);
  state->permissions = permissions;
  lua_newtable(L);
  push_methods(L, state);
  lua_setfield(L, -2, "methods");
  for (size_t i = 0; i < sizeof function_groups / sizeof *function_groups; i++) {
    luaL_getsubtable(L, -1, function_groups[i].table);
    add_rows(L, function_groups[i].rows, state, NULL);
  }
  add_declared_rows(L, lua_gettop(L), state);
  make_cuda_callable(L, lua_gettop(L));
  push_dtype_traits(L);
  lua_setfield(L, -2, "dtypes");
  lua_rawgetp(L, LUA_REGISTRYINDEX, &tensor_kind);
  lua_setfield(L, -2, "tensor_metatable");
  push_record_metatable(L);
  lua_setfield(L, -2, "record_metatable");
  push_quantized_metatable(L);
  lua_setfield(L, -2, "quantized_metatable");
  set_string_field(L, "version", TY_VERSION);
  open_host_functions(L, state);

  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &module_key);
  give_budget(state, budget);
  return true;
}
