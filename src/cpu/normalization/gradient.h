#pragma once

#include "plans/backend.h"

ty_status ty_cpu_differentiate_rows(const ty_normalize_plan *plan);
