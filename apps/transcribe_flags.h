#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flags.h"
#include "model_flags.h"
#include "outputs.h"

namespace melisma::cli {

/// Everything that `melisma transcribe` was asked for.
struct TranscribeRequest {
  std::vector<std::string> inputs;
  ModelChoice model;
  AudioOptions audio;
  TranscribeOptions options;

  OutputChoice output;
  WriterOptions writer;
  bool skip_existing = false;
  bool show_segments = true;
  bool quiet = false;
  bool stats = false;

  std::vector<std::string> warnings;  ///< About flags that can have no effect in this call.
};

/// Nothing if help was asked for. Refuses every wrong call that can be told without the model.
std::optional<TranscribeRequest> parse_transcribe_flags(Flags& flags);
/// The same for `melisma align`, whose text this reads, and `melisma format`, which has no model.
std::optional<TranscribeRequest> parse_align_flags(Flags& flags);
std::optional<TranscribeRequest> parse_format_flags(Flags& flags);

/// The same for `melisma live`, which has one input at most.
struct LiveRequest : TranscribeRequest {
  std::string input_device;
  bool lists_devices = false;
  std::optional<int> raw_rate;
  bool json_lines = false;
};

std::optional<LiveRequest> parse_live_flags(Flags& flags);

}  // namespace melisma::cli
