/* Libraries that few programs need. Each is opened at its first use, so the build needs none of their headers. */
#pragma once

#include "base/base.h"
#include "base/lock.h"

typedef struct {
  const char *name;
  void *function; /* the address of the pointer to set */
} ty_symbol;

typedef struct {
  const char *name, *package; /* for the error: "libcurl", and Debian's "libcurl4" */
  const char *files[3];       /* its SONAMEs, the newest first */
  const ty_symbol *symbols;   /* ends with an empty one */
  ty_status (*prepare)(void); /* runs once after loading, or is NULL */
  ty_lock lock;
  bool is_loaded;
} ty_library;

#pragma GCC visibility push(default)

/* Any thread may call it, and it costs little after the first time. */
ty_status ty_load_library(ty_library *library);

#pragma GCC visibility pop
