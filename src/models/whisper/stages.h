#pragma once

#include "bench/stage_table.h"
#include "models/whisper/network.h"

namespace melisma::whisper {

void time_stages(const Network& network, bench::StageTable& table);

}  // namespace melisma::whisper
