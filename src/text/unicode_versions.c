#include "text/unicode.h"

int32_t ty_stand_in(int32_t code) { return code == 0x180e ? 0x200b : code; }
int32_t ty_recent_lowercase(int32_t code) { return code < 0; }
bool ty_is_new_to_normal_forms(int32_t code) { return code < 0; }
bool ty_is_new_to_bert(int32_t code) { return code < 0; }
