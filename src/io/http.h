/* One HTTP request through libcurl. The caller drives it, so it can draw progress and be interrupted in between. */
#pragma once

#include "base/base.h"

typedef struct {
  const char *url; /* http or https. Redirects are not followed. */
  bool is_head;
  const char *token, *range;       /* or NULL. A range is such as "100-". */
  const char *ca_file, *ca_folder; /* or NULL for the system's */
} ty_http_request;

typedef struct {
  char *bytes;
  size_t size, capacity;
} ty_http_bytes;

typedef struct {
  long status;           /* 0 until all the headers have come */
  ty_http_bytes headers; /* as they were sent */
  ty_http_bytes body;    /* what the last ty_http_receive got */
  bool has_ended;
  const char *redirect; /* once it has ended: the whole URL that Location stands for, or NULL */
  const char *failure;  /* or NULL */
  bool may_pass;        /* whether another try might not fail */
} ty_http_response;

typedef struct ty_http ty_http;

#pragma GCC visibility push(default)

/* ty_http_close must follow, also after a failure. */
ty_status ty_http_open(const ty_http_request *request, ty_http **result);
/* Waits for news, for a tenth of a second at most. */
const ty_http_response *ty_http_receive(ty_http *self);
void ty_http_close(ty_http *self);

#pragma GCC visibility pop
