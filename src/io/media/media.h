/* The formats of pictures and sound. */
#pragma once

#include "io/formats.h"

/* One reader takes WAV, FLAC, Ogg and MP3, as each may come inside or behind what looks like another. */
ty_recogniser ty_is_jpeg, ty_is_png, ty_is_sound;
ty_reader ty_read_jpeg, ty_read_png, ty_read_sound;
ty_writer ty_write_flac, ty_write_jpeg, ty_write_ogg, ty_write_png, ty_write_wav;
