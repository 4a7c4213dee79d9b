/* The part of libsndfile's interface that Tycho uses. These numbers and structs belong to its ABI. */
#pragma once

#include "base/base.h"

enum { SF_WAV = 0x10000, SF_FLAC = 0x170000, SF_OGG = 0x200000, SF_RF64 = 0x220000 };
enum { SF_PCM_16 = 2, SF_PCM_24 = 3, SF_PCM_32 = 4, SF_FLOAT = 6, SF_DOUBLE = 7, SF_VORBIS = 0x60 };
enum { SFM_READ = 0x10, SFM_WRITE = 0x20, SFC_SET_ADD_PEAK_CHUNK = 0x1050 };

typedef struct {
  int64_t frames;
  int rate, channels, format, sections, seekable;
} sf_info;

typedef struct {
  int64_t (*size)(void *user);
  int64_t (*seek)(int64_t offset, int whence, void *user);
  int64_t (*read)(void *bytes, int64_t size, void *user);
  int64_t (*write)(const void *bytes, int64_t size, void *user);
  int64_t (*tell)(void *user);
} sf_callbacks;

/* X(result, name after "sf_", parameters) */
#define TY_SNDFILE_FUNCTIONS(X)                                                                                        \
  X(void *, open_virtual, (sf_callbacks * callbacks, int mode, sf_info *info, void *user))                             \
  X(int, command, (void *sound, int command, void *data, int size))                                                    \
  X(int64_t, readf_float, (void *sound, float *frames, int64_t count))                                                 \
  X(int64_t, readf_double, (void *sound, double *frames, int64_t count))                                               \
  X(int64_t, writef_double, (void *sound, const double *frames, int64_t count))                                        \
  X(int64_t, writef_int, (void *sound, const int *frames, int64_t count))                                              \
  X(int, error, (void *sound))                                                                                         \
  X(const char *, strerror, (void *sound))                                                                             \
  X(int, close, (void *sound))

extern struct ty_sndfile {
#define X(result, name, parameters) result(*name) parameters;
  TY_SNDFILE_FUNCTIONS(X)
#undef X
} ty_sf;

/* A file as the library sees it. `move` reads or writes at the position. The first failure stays in `status`. */
typedef struct ty_sound_file {
  ty_status (*move)(struct ty_sound_file *file, void *bytes, int64_t size);
  void *owner;
  int64_t position, size;
  ty_status status;
  void *sound; /* the library's handle, which the caller closes */
  sf_info info;
} ty_sound_file;

ty_status ty_open_sound_file(ty_sound_file *file, int mode);
