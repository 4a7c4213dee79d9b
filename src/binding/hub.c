/* What lua/tycho/hub needs and Lua lacks. As in Lua's own libraries, a failure gives nil and a message. */
#include "binding/binding.h"
#include "io/http.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* At Ctrl-C, the `lua` program sets a hook like this on its main thread. A coroutine would wait on without it. */
static void pass_on_interrupt(lua_State *L) {
  enum { EVERY_EVENT = LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE | LUA_MASKCOUNT };
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_State *main_thread = lua_tothread(L, -1);
  lua_pop(L, 1);
  if (!lua_gethook(L) && lua_gethookmask(main_thread) == EVERY_EVENT && lua_gethookcount(main_thread) == 1)
    lua_sethook(L, lua_gethook(main_thread), EVERY_EVENT, 1);
}

/* ---- Requests ---- */

static void release_download(object *self) { ty_http_close(self->pointer); }

const object_kind download_kind = {"download", "a download", release_download};

static ty_status allows_network(call *c) {
  lua_pushboolean(c->L, (c->state->permissions & TY_LUA_NETWORK) != 0);
  return TY_OK;
}

static const char *text_option(call *c, const char *name) {
  return option(c, name) == ABSENT ? NULL : text_at(c, option(c, name));
}

static ty_status start_download(call *c) {
  need_permission(c, TY_LUA_NETWORK);
  object *made = push_object(c, &download_kind);
  ty_http_request request = {.url = text_at(c, 1),
                             .is_head = flag_option(c, "head"),
                             .token = text_option(c, "token"),
                             .range = text_option(c, "range"),
                             .ca_file = text_option(c, "ca_file"),
                             .ca_folder = text_option(c, "ca_folder")};
  ty_http *http;
  ty_status status = ty_http_open(&request, &http);
  made->pointer = http;
  if (status == TY_OK) return TY_OK;
  release_object(made);
  lua_pop(c->L, 1);
  lua_pushnil(c->L);
  lua_pushstring(c->L, ty_error_message());
  return TY_OK;
}

/* A table with the fields of a ty_http_response. */
static int push_response(lua_State *L) {
  const ty_http_response *response = lua_touserdata(L, 1);
  lua_newtable(L);
  lua_pushlstring(L, response->body.bytes, response->body.size);
  lua_setfield(L, -2, "body");
  lua_pushboolean(L, response->has_ended);
  lua_setfield(L, -2, "has_ended");
  lua_pushboolean(L, response->may_pass);
  lua_setfield(L, -2, "may_pass");
  set_string_field(L, "redirect", response->redirect);
  set_string_field(L, "failure", response->failure);
  if (!response->status) return 1;
  set_integer_field(L, "status", response->status);
  lua_pushlstring(L, response->headers.bytes, response->headers.size);
  lua_setfield(L, -2, "headers");
  return 1;
}

/* A finalizer could close the download while its bytes are copied, so the object lets go of it until then. */
static ty_status receive(call *c) {
  ty_http *http = object_at(c, 1, &download_kind);
  object *holder = lua_touserdata(c->L, 1);
  holder->pointer = NULL;
  lua_pushcfunction(c->L, push_response);
  lua_pushlightuserdata(c->L, (void *)ty_http_receive(http));
  int outcome = lua_pcall(c->L, 1, 1, 0);
  if (holder->released)
    ty_http_close(http);
  else
    holder->pointer = http;
  pass_on_interrupt(c->L);
  return outcome == LUA_OK ? TY_OK : (ty_status)lua_error(c->L);
}

/* A signal, such as that of Ctrl-C, ends it early. */
static ty_status sleep_for(call *c) {
  enum { LONGEST = 3600, NANOSECONDS = 1000000000 };
  double seconds = magnitude_at(c, 1);
  int64_t span = (int64_t)((seconds < LONGEST ? seconds : LONGEST) * NANOSECONDS);
  nanosleep(&(struct timespec){span / NANOSECONDS, span % NANOSECONDS}, NULL);
  pass_on_interrupt(c->L);
  return TY_OK;
}

/* ---- Files ---- */

static const char *path_at(call *c, int index) {
  need_permission(c, TY_LUA_FILES);
  return text_at(c, index);
}

static FILE *file_at(call *c, int index) {
  need_permission(c, TY_LUA_FILES);
  const luaL_Stream *stream = luaL_testudata(c->L, index, LUA_FILEHANDLE);
  if (!stream || !stream->closef) refuse_value(c, index, "an open file");
  return stream->f;
}

static ty_status make_folder(call *c) {
  const char *path = path_at(c, 1);
  luaL_fileresult(c->L, mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST, path);
  return TY_OK;
}

static ty_status make_link(call *c) {
  const char *target = path_at(c, 1), *path = path_at(c, 2);
  luaL_fileresult(c->L, symlink(target, path) == 0, path);
  return TY_OK;
}

/* The size of the regular file that the path leads to, or nil. */
static ty_status file_size(call *c) {
  struct stat status;
  if (stat(path_at(c, 1), &status) == 0 && S_ISREG(status.st_mode))
    lua_pushinteger(c->L, status.st_size);
  else
    lua_pushnil(c->L);
  return TY_OK;
}

/* Writing past this would raise a signal that ends the process. */
static ty_status largest_file(call *c) {
  struct rlimit limit;
  bool is_limited = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX;
  lua_pushinteger(c->L, is_limited ? (lua_Integer)limit.rlim_cur : INT64_MAX);
  return TY_OK;
}

/* Gives false while another holds the lock, and true also where the file system has no locks. */
static ty_status try_lock(call *c) {
  lua_pushboolean(c->L, flock(fileno(file_at(c, 1)), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
  return TY_OK;
}

static ty_status sync_file(call *c) {
  FILE *file = file_at(c, 1);
  luaL_fileresult(c->L, fflush(file) == 0 && (fsync(fileno(file)) == 0 || errno == EINVAL), NULL);
  return TY_OK;
}

const function_row download_methods[] = {
    {"__close", free_self, "download reason?", .flags = ANY_TABLES | UNTAPED},
    {NULL},
};

const function_row hub_functions[] = {
    {"allows_network", allows_network, ""},
    {"start_download", start_download, "url", "head token range ca_file ca_folder"},
    {"receive", receive, "download"},
    {"sleep", sleep_for, "seconds"},
    {"make_folder", make_folder, "path"},
    {"make_link", make_link, "target path"},
    {"file_size", file_size, "path"},
    {"largest_file", largest_file, ""},
    {"try_lock", try_lock, "file"},
    {"sync_file", sync_file, "file"},
    {NULL},
};
