/* What a C host gets of a GGUF file. */
#include "harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(low_byte) low_byte "\0\0\0\0\0\0\0"
#define WORD(low_byte) low_byte "\0\0\0"

/* The keys s = "text", l = {7} and n = 5, then the int32 vector p and the Q8_0 matrix q. */
static const char HEADER[] = "GGUF" WORD("\3") COUNT("\2") COUNT("\3") //
    COUNT("\1") "s" WORD("\10") COUNT("\4") "text"                     //
    COUNT("\1") "l" WORD("\11") WORD("\0") COUNT("\1") "\7"            //
    COUNT("\1") "n" WORD("\4") WORD("\5")                              //
    COUNT("\1") "p" WORD("\1") COUNT("\2") WORD("\32") COUNT("\0")     //
    COUNT("\1") "q" WORD("\2") COUNT("\40") COUNT("\1") WORD("\10") COUNT("\40");

static void plain_tensors_and_single_values_are_loaded(void) {
  char path[] = "/tmp/tycho-XXXXXX.gguf";
  int file = mkstemps(path, (int)strlen(".gguf"));
  CHECK(file >= 0 && write(file, HEADER, sizeof HEADER) == sizeof HEADER && ftruncate(file, 512) == 0);
  close(file);

  ty_contents *contents = NULL, *again = NULL;
  CHECK_FAILS(ty_load(path, NULL, 0, NULL, &contents), TY_FILE_ERROR, "tensor 'q': it is Q8_0");
  CHECK_OK(ty_load(path, &(const char *){"p"}, 1, NULL, &contents));
  CHECK(contents->count == 1 && contents->metadata_count == 2);
  CHECK(strcmp(contents->metadata[0].value.bytes, "text") == 0 && contents->metadata[1].value.integer == 5);
  CHECK_FAILS(ty_save(path, contents, false), TY_BAD_ARGUMENT, "metadata");
  CHECK_OK(ty_save(path, &(ty_contents){contents->tensors, 1}, false));
  CHECK_OK(ty_load(path, NULL, 0, NULL, &again));
  CHECK_EQUAL(ty_tensor_numel(again->tensors[0].tensor), 2);
  CHECK_FILLED(again->tensors[0].tensor, 0);
  ty_contents_free(contents);
  ty_contents_free(again);
  unlink(path);
}

int main(void) {
  RUN(plain_tensors_and_single_values_are_loaded, NO_GPU);
  return finish();
}
