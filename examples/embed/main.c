/* Draws a moving bar, and has a Lua script filter each frame in place.
 *
 *   cc main.c $(pkg-config --cflags --libs tycho lua5.4) -o frames && ./frames filter.lua */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <tycho_lua.h>

enum { HEIGHT = 4, WIDTH = 32, BAR = 4, FRAMES = 6, SCRIPT_BYTES = 16 << 20 };

typedef uint8_t frame[HEIGHT][WIDTH];

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message ? message : "the script failed");
  exit(EXIT_FAILURE);
}

static void check(ty_status status) {
  if (status != TY_OK) fail(ty_error_message());
}

static void check_lua(lua_State *L, int outcome) {
  if (outcome != LUA_OK) fail(lua_tostring(L, -1));
}

/* A state with the script's filter on its stack. Tycho gives it no files, no kernels and little memory. */
static lua_State *load_filter(const char *path) {
  lua_State *L = luaL_newstate();
  if (!L) fail("out of memory");
  luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, true);
  lua_pop(L, 1);

  ty_budget *budget;
  check(ty_budget_new(SCRIPT_BYTES, 0, &budget));
  check_lua(L, luaL_loadfilex(L, path, "t"));
  check_lua(L, ty_lua_open(L, 0, budget));
  ty_budget_release(budget);
  check_lua(L, lua_pcall(L, 1, 1, 0));
  return L;
}

static void filter(lua_State *L, frame pixels) {
  ty_external_memory memory = {.data = pixels, .bytes = sizeof(frame)};
  ty_tensor *tensor;
  check(ty_from_memory(&memory, 0, &(ty_shape){2, {HEIGHT, WIDTH}}, NULL, TY_UINT8, &tensor));
  lua_pushvalue(L, -1);
  check_lua(L, ty_lua_push_tensor(L, tensor));
  check_lua(L, lua_pcall(L, 1, 0, 0));
  check(ty_revoke(tensor)); /* in case the script has kept it */
  ty_free(&tensor);
}

static void draw(frame pixels, int time) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++) pixels[y][x] = x / BAR == time ? UINT8_MAX : 0;
}

static void show_row(const uint8_t *row) {
  for (int x = 0; x < WIDTH; x++) putchar(" .:-=+*#"[row[x] / 32]);
  puts("|");
}

int main(int count, char **arguments) {
  if (count != 2) fail("usage: frames FILTER.lua");
  lua_State *L = load_filter(arguments[1]);
  for (int time = 0; time < FRAMES; time++) {
    frame pixels;
    draw(pixels, time);
    filter(L, pixels);
    show_row(pixels[0]);
  }
  lua_close(L);
}
