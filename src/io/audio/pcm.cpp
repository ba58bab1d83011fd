// Samples with no header.
#include <array>

#include "core/fail.h"
#include "io/audio/input_file.h"
#include "io/audio/packet_decoder.h"
#include "melisma/live_audio.h"

namespace melisma {
namespace {

AVCodecID codec_of(PcmFormat::Encoding encoding) {
  constexpr std::array kCodecs = {AV_CODEC_ID_PCM_U8,    AV_CODEC_ID_PCM_S16LE,
                                  AV_CODEC_ID_PCM_S24LE, AV_CODEC_ID_PCM_S32LE,
                                  AV_CODEC_ID_PCM_MULAW, AV_CODEC_ID_PCM_ALAW};
  return kCodecs.at(static_cast<size_t>(encoding));
}

class PcmSource final : public io::PiecewiseSource {
 public:
  PcmSource(const std::filesystem::path& path, const PcmFormat& format,
            const std::atomic<bool>* cancel)
      : decoder_(format), file_(path, [=] { throw_if_set(cancel); }) {
    file_.stop_keeping();
    file_.on_stall([this, cancel] {
      throw_if_set(cancel);
      stalled();
    });
  }

 private:
  std::optional<std::vector<float>> next_piece() override {
    std::array<char, 8192> bytes{};
    const int64_t count = io::unwrapped([&] { return file_.read(offset_, bytes); });
    if (count < 0) {
      fail(ErrorKind::audio, "{}: {}", file_.name(),
           std::generic_category().message(static_cast<int>(-count)));
    }
    if (count == 0) return {};
    file_.release(offset_ += count);
    return decoder_.decode(std::as_bytes(std::span(bytes).first(count)));
  }

  PcmDecoder decoder_;
  io::InputFile file_;
  int64_t offset_ = 0;
};

}  // namespace

struct PcmDecoder::State {
  io::PacketDecoder decoder;
  size_t frame_bytes;
  std::vector<std::byte> pending = {};  // Less than a frame, between calls.
};

PcmDecoder::PcmDecoder(const PcmFormat& format) {
  if (format.rate < 1000 || format.rate > 384'000)
    fail(ErrorKind::invalid_argument, "rate: expected 1000 to 384000 Hz, got {}", format.rate);
  if (format.channels < 1 || format.channels > 64)
    fail(ErrorKind::invalid_argument, "channels: expected 1 to 64, got {}", format.channels);
  const AVCodecID codec = codec_of(format.encoding);
  state_ = std::make_unique<State>(
      State{{codec, format.rate, format.channels, "the samples"},
            static_cast<size_t>(av_get_bits_per_sample(codec) / 8 * format.channels)});
}

PcmDecoder::PcmDecoder(PcmDecoder&&) noexcept = default;
PcmDecoder& PcmDecoder::operator=(PcmDecoder&&) noexcept = default;
PcmDecoder::~PcmDecoder() = default;

std::vector<float> PcmDecoder::decode(std::span<const std::byte> bytes) {
  constexpr size_t kPacketBytes = 1 << 16;
  auto& [decoder, frame_bytes, pending] = *state_;
  std::vector<float> samples;
  while (!bytes.empty()) {
    const auto some = bytes.first(std::min(bytes.size(), kPacketBytes));
    bytes = bytes.subspan(some.size());
    pending.insert(pending.end(), some.begin(), some.end());
    const auto whole = static_cast<int>(pending.size() - pending.size() % frame_bytes);
    const io::Owned<AVPacket> packet = io::own(av_packet_alloc());
    if (av_new_packet(packet.get(), whole) < 0) throw std::bad_alloc();
    std::copy_n(pending.begin(), whole, reinterpret_cast<std::byte*>(packet->data));
    pending.erase(pending.begin(), pending.begin() + whole);
    const std::vector<float> more = decoder.decode(*packet);
    samples.insert(samples.end(), more.begin(), more.end());
  }
  return samples;
}

std::unique_ptr<AudioSource> open_pcm(const std::filesystem::path& path, const PcmFormat& format,
                                      const AudioOptions& options) {
  return io::unwrapped([&] { return std::make_unique<PcmSource>(path, format, options.cancel); });
}

}  // namespace melisma
