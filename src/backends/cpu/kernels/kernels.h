// The CPU's implementation of each operator call.
#pragma once

#include "backends/cpu/context.h"
#include "backends/cpu/kernels/target.h"
#include "core/calls.h"

MELISMA_KERNELS_BEGIN

#define MELISMA_DECLARE_RUN(Name) void run(Context& context, const calls::Name& call);
MELISMA_CALLS(MELISMA_DECLARE_RUN)
#undef MELISMA_DECLARE_RUN

MELISMA_KERNELS_END
