#pragma once

#include "bench/stage_table.h"
#include "models/parakeet/network.h"

namespace melisma::parakeet {

void time_stages(const Network& network, bench::StageTable& table);

}  // namespace melisma::parakeet
