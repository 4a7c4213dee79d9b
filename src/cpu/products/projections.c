#include "cpu/cpu.h"

TY_CPU_LACKS(projections)
