/* Checking the index of a plan. */
#pragma once

#include "plans/indexing/locator.h"

/* Refuses the first element that is out of range, if the locator asks for a check. */
ty_status ty_check_index(const ty_locator *locator, const int64_t *index);
