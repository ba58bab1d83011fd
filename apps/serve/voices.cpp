#include "voices.h"

#include "api_error.h"
#include "websocket.h"

namespace melisma::serve {

void read_references(const Upload& references, std::span<const size_t> sizes,
                     std::span<Voice> voices) {
  constexpr std::string_view kMark = ";base64,";
  constexpr size_t kMostSamples = size_t{30} * kSampleRate;
  const std::string all = references.bytes();
  for (size_t i = 0, at = 0; i < voices.size(); at += sizes[i++]) {
    const std::string_view url = std::string_view(all).substr(at, sizes[i]);
    const size_t mark = url.starts_with("data:") ? url.find(kMark) : std::string_view::npos;
    const std::optional<std::string> file = mark == std::string_view::npos
                                                ? std::nullopt
                                                : from_base64(url.substr(mark + kMark.size()));
    if (!file) throw wrong_field(kReferencesField, "expected a data URL in base64");
    std::vector<float>& samples = voices[i].samples;
    samples.resize(kMostSamples);
    try {
      samples.resize(open_audio(std::as_bytes(std::span(*file)), voices[i].name, {},
                                {.channels = Channels::mix})
                         ->read(samples));
    } catch (const Error& error) {
      throw wrong_field(kReferencesField, error.what());
    }
  }
}

}  // namespace melisma::serve
