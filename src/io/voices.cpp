#include "melisma/audio.h"
#include "melisma/speakers.h"

void melisma::read_voices(SpeakerOptions& options) {
  for (Voice& voice : options.voices) {
    if (!voice.samples.empty() || voice.file.empty()) continue;
    std::vector<float> samples(size_t{60} * kSampleRate);
    const size_t count = open_audio(voice.file, {}, {.channels = Channels::mix})->read(samples);
    voice.samples.assign(samples.begin(), samples.begin() + std::max<ptrdiff_t>(1, count));
  }
}
