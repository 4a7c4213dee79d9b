/* An element of a string tensor points to an immutable, counted string, so copying one cannot fail. NULL is "". */
#pragma once

#include "base/base.h"

typedef struct ty_string ty_string;

ty_scalar ty_string_scalar(const ty_string *string);
/* Both let go of the string that was in the element. */
ty_status ty_string_store(ty_string **element, ty_scalar scalar);
void ty_string_assign(ty_string **element, ty_string *string);
/* Negative, zero or positive, by bytes. */
int ty_string_compare(const ty_string *a, const ty_string *b);
