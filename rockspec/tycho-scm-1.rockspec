rockspec_format = "3.0"
package = "tycho"
version = "scm-1"

-- `luarocks make` builds the checkout that it is run in and ignores this. `make rock` fills in the checkout's path.
source = {url = "git+file://."}

description = {
  summary = "Tensors for Lua 5.4, on the CPU and on CUDA GPUs",
  detailed = [[
    N-dimensional arrays with views, broadcasting, reductions and matrix products, over a C engine that manages their
    memory. It needs zlib, libzip, jansson and OpenBLAS, and builds its CUDA backend if it finds a toolkit.
    Tokenizers load PCRE2 and utf8proc at first use, and downloads load libcurl. Likewise, pictures load libspng,
    libturbojpeg and libexif, sound loads libsndfile and libmpg123, and CSV loads libcsv.
  ]],
  license = "MIT",
}

supported_platforms = {"linux"}
dependencies = {"lua >= 5.4, < 5.5"}

build = {
  type = "make",
  variables = {CFLAGS = "$(CFLAGS)", LUA = "$(LUA)", LUA_CFLAGS = "-I$(LUA_INCDIR)"},
  install_target = "install-module",
  install_variables = {PREFIX = "$(PREFIX)", INSTALL_LIBDIR = "$(LIBDIR)", INSTALL_LUADIR = "$(LUADIR)"},
  copy_directories = {"docs", "examples"},
}
