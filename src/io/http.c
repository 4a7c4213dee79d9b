#include "io/http.h"

#include "base/library.h"
#include "io/curl.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POLL_MILLISECONDS = 100, READ_BYTES = 128 << 10, MOST_HEADER_BYTES = 256 << 10 };

struct ty_http {
  void *multi, *easy, *sent_headers;
  ty_http_response response;
  char error[CURL_ERROR_SIZE];
};

/* ---- The library ---- */

static struct {
#define X(result, name, parameters) result(*name) parameters;
  TY_CURL_FUNCTIONS(X)
#undef X
} curl;

static const ty_symbol symbols[] = {
#define X(result, name, parameters) {"curl_" #name, &curl.name},
    TY_CURL_FUNCTIONS(X)
#undef X
        {NULL}};

static ty_status checked(int code) {
  return code == 0 ? TY_OK : TY_FAIL(TY_FILE_ERROR, "libcurl: %s", curl.easy_strerror(code));
}

static ty_status prepare(void) { return checked(curl.global_init(CURL_GLOBAL_DEFAULT)); }

static ty_library library = {"libcurl", "libcurl4", {"libcurl.so.4", "libcurl-gnutls.so.4"}, symbols, prepare};

/* A TLS library that writes to a closed connection raises SIGPIPE, which would end the process. */
static void without_sigpipe(void (*work)(ty_http *self), ty_http *self) {
  sigset_t broken_pipe, kept;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &kept);
  work(self);
  if (!sigismember(&kept, SIGPIPE)) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &kept, NULL);
}

/* ---- What libcurl calls. Taking fewer bytes than it offers fails the request. ---- */

static size_t append(const char *bytes, size_t one, size_t size, ty_http_bytes *all) {
  (void)one;
  if (all->size + size >= all->capacity) {
    size_t capacity = 2 * (all->size + size) + 1;
    char *grown = realloc(all->bytes, capacity);
    if (!grown) return 0;
    all->bytes = grown;
    all->capacity = capacity;
  }
  memcpy(all->bytes + all->size, bytes, size);
  all->size += size;
  return size;
}

static size_t take_header(const char *line, size_t one, size_t size, ty_http *self) {
  enum { LEAST_FINAL_STATUS = 200 };
  ty_http_response *response = &self->response;
  if (response->status) return size; /* a trailer */
  if (response->headers.size > MOST_HEADER_BYTES) return 0;
  if (line[0] != '\r' && line[0] != '\n') return append(line, one, size, &response->headers);
  long status = 0;
  curl.easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &status);
  if (status >= LEAST_FINAL_STATUS)
    response->status = status;
  else
    response->headers.size = 0;
  return size;
}

/* ---- Opening ---- */

static ty_status add_header(ty_http *self, const char *start, const char *rest) {
  char *line;
  if (asprintf(&line, "%s%s", start, rest) < 0) return TY_NO_HOST_MEMORY();
  void *longer = curl.slist_append(self->sent_headers, line);
  free(line);
  if (!longer) return TY_NO_HOST_MEMORY();
  self->sent_headers = longer;
  return TY_OK;
}

#define SET(option, value) TY_TRY(checked(curl.easy_setopt(self->easy, CURLOPT_##option, value)))

static ty_status set_options(ty_http *self, const ty_http_request *request) {
  SET(URL, request->url);
  SET(PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
  SET(NOBODY, (long)request->is_head);
  SET(RANGE, request->range);
  SET(USERAGENT, "tycho/" TY_VERSION);
  SET(HTTPHEADER, self->sent_headers);
  SET(NOSIGNAL, 1L);
  SET(SUPPRESS_CONNECT_HEADERS, 1L);
  SET(BUFFERSIZE, (long)READ_BYTES);
  SET(ERRORBUFFER, self->error);
  SET(HEADERFUNCTION, take_header);
  SET(HEADERDATA, self);
  SET(WRITEFUNCTION, append);
  SET(WRITEDATA, &self->response.body);
  if (request->ca_file) SET(CAINFO, request->ca_file);
  if (request->ca_file) SET(PROXY_CAINFO, request->ca_file);
  if (request->ca_folder) SET(CAPATH, request->ca_folder);
  /* Closing then does not wait for a name server that is silent. Versions before 7.87 lack this. */
  curl.easy_setopt(self->easy, CURLOPT_QUICK_EXIT, 1L);
  return TY_OK;
}

ty_status ty_http_open(const ty_http_request *request, ty_http **result) {
  *result = NULL;
  TY_TRY(ty_load_library(&library));
  ty_http *self = *result = calloc(1, sizeof *self);
  if (!self) return TY_NO_HOST_MEMORY();
  self->multi = curl.multi_init();
  self->easy = curl.easy_init();
  if (!self->multi || !self->easy) return TY_NO_HOST_MEMORY();
  /* Sizes and ranges must count the file's own bytes. */
  TY_TRY(add_header(self, "Accept-Encoding: ", "identity"));
  if (request->token) TY_TRY(add_header(self, "Authorization: Bearer ", request->token));
  TY_TRY(set_options(self, request));
  return curl.multi_add_handle(self->multi, self->easy) == 0 ? TY_OK : TY_NO_HOST_MEMORY();
}

/* ---- Receiving ---- */

static void end(ty_http *self, int code) {
  ty_http_response *response = &self->response;
  response->has_ended = true;
  curl.easy_getinfo(self->easy, CURLINFO_REDIRECT_URL, &response->redirect);
  if (code != 0) response->failure = self->error[0] ? self->error : curl.easy_strerror(code);
  response->may_pass = code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_URL_MALFORMAT &&
                       code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE;
}

static void advance(ty_http *self) {
  int count, code = curl.multi_poll(self->multi, NULL, 0, POLL_MILLISECONDS, NULL);
  if (code == 0) code = curl.multi_perform(self->multi, &count);
  if (code != 0) {
    self->response.has_ended = true;
    self->response.failure = curl.multi_strerror(code);
    return;
  }
  const curl_message *ending = curl.multi_info_read(self->multi, &count);
  if (ending) end(self, ending->result);
}

const ty_http_response *ty_http_receive(ty_http *self) {
  self->response.body.size = 0;
  if (!self->response.has_ended) without_sigpipe(advance, self);
  return &self->response;
}

static void disconnect(ty_http *self) {
  if (self->multi && self->easy) curl.multi_remove_handle(self->multi, self->easy);
  curl.easy_cleanup(self->easy);
  curl.multi_cleanup(self->multi);
}

void ty_http_close(ty_http *self) {
  if (!self) return;
  without_sigpipe(disconnect, self);
  curl.slist_free_all(self->sent_headers);
  free(self->response.headers.bytes);
  free(self->response.body.bytes);
  free(self);
}
