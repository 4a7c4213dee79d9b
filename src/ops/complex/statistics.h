/* The bodies of ty_statistic for a complex tensor. */
#pragma once

#include "core/dispatch.h"

ty_status ty_complex_variance(ty_job *job);
ty_status ty_complex_deviation(ty_job *job);
ty_status ty_complex_norm(ty_job *job);
ty_status ty_complex_nansum(ty_job *job);
ty_status ty_complex_nanmean(ty_job *job);
