/* The part of libcurl's interface that Tycho uses. These numbers belong to its ABI. */
#pragma once

#include <stddef.h>

enum {
  CURLOPT_NOBODY = 44,
  CURLOPT_BUFFERSIZE = 98,
  CURLOPT_NOSIGNAL = 99,
  CURLOPT_PROTOCOLS = 181,
  CURLOPT_SUPPRESS_CONNECT_HEADERS = 265,
  CURLOPT_QUICK_EXIT = 322,
  CURLOPT_WRITEDATA = 10001,
  CURLOPT_URL = 10002,
  CURLOPT_RANGE = 10007,
  CURLOPT_ERRORBUFFER = 10010,
  CURLOPT_USERAGENT = 10018,
  CURLOPT_HTTPHEADER = 10023,
  CURLOPT_HEADERDATA = 10029,
  CURLOPT_CAINFO = 10065,
  CURLOPT_CAPATH = 10097,
  CURLOPT_PROXY_CAINFO = 10246,
  CURLOPT_WRITEFUNCTION = 20011,
  CURLOPT_HEADERFUNCTION = 20079,
};

enum { CURLINFO_REDIRECT_URL = 0x100000 + 31, CURLINFO_RESPONSE_CODE = 0x200000 + 2 };
enum { CURL_GLOBAL_DEFAULT = 3, CURL_ERROR_SIZE = 256, CURLPROTO_HTTP = 1, CURLPROTO_HTTPS = 2 };

enum {
  CURLE_UNSUPPORTED_PROTOCOL = 1,
  CURLE_URL_MALFORMAT = 3,
  CURLE_PEER_FAILED_VERIFICATION = 60,
  CURLE_SSL_CACERT_BADFILE = 77,
};

typedef struct {
  int kind;
  void *easy;
  union {
    void *pointer;
    int result;
  };
} curl_message;

/* X(result, name after "curl_", parameters) */
#define TY_CURL_FUNCTIONS(X)                                                                                           \
  X(int, global_init, (long flags))                                                                                    \
  X(void *, easy_init, (void))                                                                                         \
  X(int, easy_setopt, (void *easy, int option, ...))                                                                   \
  X(int, easy_getinfo, (void *easy, int info, ...))                                                                    \
  X(const char *, easy_strerror, (int code))                                                                           \
  X(void, easy_cleanup, (void *easy))                                                                                  \
  X(void *, slist_append, (void *list, const char *text))                                                              \
  X(void, slist_free_all, (void *list))                                                                                \
  X(void *, multi_init, (void))                                                                                        \
  X(int, multi_add_handle, (void *multi, void *easy))                                                                  \
  X(int, multi_poll, (void *multi, void *others, unsigned count, int milliseconds, int *ready))                        \
  X(int, multi_perform, (void *multi, int *running))                                                                   \
  X(curl_message *, multi_info_read, (void *multi, int *left))                                                         \
  X(const char *, multi_strerror, (int code))                                                                          \
  X(int, multi_remove_handle, (void *multi, void *easy))                                                               \
  X(int, multi_cleanup, (void *multi))
