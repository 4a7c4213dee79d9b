#!/usr/bin/env bash
# Installs the build, and uses it as a C programmer would, with nothing of the checkout in reach. Prints TAP.
# Under `make test`, make's variables arrive through MAKEFLAGS.
set -uo pipefail
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/prefix modules=$scratch/prefix/lib/lua/5.4/tycho
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH} LUA_PATH= LUA_CPATH=
cd "$scratch" || exit

# build COMPILER PACKAGES ARGUMENT...
build() {
  local flags
  read -ra flags < <(pkg-config --cflags --libs "$2")
  $1 -Wall -Wextra -Werror "${@:3}" "${flags[@]}" -o program
}

# lua_from PREFIX COMMAND...
lua_from() { LUA_PATH="$1/share/lua/5.4/?.lua;$1/share/lua/5.4/?/init.lua" LUA_CPATH="$1/lib/lua/5.4/?.so" "${@:2}"; }

a_staged_install_works_once_it_is_moved() {
  make -C "$checkout" install PREFIX="$prefix" DESTDIR="$scratch/stage"
  test ! -e "$prefix"
  mv "stage$prefix" "$prefix"
  test "$(lua_from "$prefix" "${LUA:-lua5.4}" -e 'print(require("tycho").version)')" = "$(pkg-config --modversion tycho)"
}

each_header_compiles_alone_as_c_and_as_cpp() {
  for header in "$prefix"/include/tycho*.h; do
    echo "#include <${header##*/}>" >alone
    build "${CC:-cc}" tycho -std=c11 -pedantic -fsyntax-only -x c alone
    build "${CXX:-c++}" tycho -std=c++11 -pedantic -fsyntax-only -x c++ alone
  done
}

only_ty_and_luaopen_symbols_are_exported() {
  nm --dynamic --defined-only --format=just-symbols "$modules"/* >symbols
  grep -qx ty_matmul symbols
  test -z "$(grep -Ev '^(ty_|luaopen_|$)|:$' symbols | tee /dev/stderr)"
}

the_manuals_first_program_links_without_lua() {
  awk '/^```$/ && inside { exit } inside; /^```c$/ { inside = 1 }' "$checkout/docs/embedding.md" >first.c
  build "${CC:-cc}" tycho first.c
  test "$(./program)" = 3
}

the_example_filters_its_frames() {
  build "${CC:-cc}" "tycho lua5.4" "$checkout/examples/embed/main.c"
  test "$(./program "$checkout/examples/embed/filter.lua" | tail -1)" = '            ....----####        |'
}

a_host_and_a_rock_share_one_engine() {
  make -C "$checkout" install-module PREFIX="$scratch/rock"
  build "${CXX:-c++}" "tycho lua5.4" "$checkout/spec/hosts/with_rock.cpp"
  test "$(lua_from "$scratch/rock" ./program)" = $'400\n100 800'
}

count=0
for test in a_staged_install_works_once_it_is_moved each_header_compiles_alone_as_c_and_as_cpp \
  only_ty_and_luaopen_symbols_are_exported the_manuals_first_program_links_without_lua the_example_filters_its_frames \
  a_host_and_a_rock_share_one_engine; do
  (set -ex; $test) &>log
  status=$?
  ((status == 0)) || printf 'not '
  echo "ok $((++count)) - ${test//_/ }"
  ((status == 0)) || sed 's/^/# /' log
done
echo "1..$count"
