#include "io/audio/wav_joiner.h"

#include <algorithm>

namespace melisma::io {
namespace {

constexpr int64_t kStepBytes = 32 << 10;
constexpr int64_t kLiveStepBytes = 512;
/// As in `RIFF....WAVE`.
constexpr int64_t kSignatureBytes = 12;
constexpr size_t kWaveOffset = 8;

}  // namespace

WavJoiner::WavJoiner(InputFile& file, int64_t start, const WavHeader& header)
    : file_(file), header_(header), position_(start) {
  std::optional<int64_t> end = header.data_end;
  if (!end || (file.size() && find_header(*end, file.peek(*end, kStepBytes)))) end = file.size();
  if (end && header.bytes_per_second > 0) {
    estimated_duration_ = static_cast<double>(*end - header.data_start) / header.bytes_per_second;
  }
}

size_t WavJoiner::read(std::span<char> bytes) {
  while (given_ == taken_.size() && !ended_) {
    file_.release(position_);
    taken_.clear();
    given_ = 0;
    if (position_ < header_.data_start) {
      taken_ = file_.peek(position_, std::min(kStepBytes, header_.data_start - position_));
      position_ += std::ssize(taken_);
      ended_ = taken_.empty();
      cut_off_ = ended_;
    } else if (position_ < header_.data_end.value_or(INT64_MAX)) {
      take_samples();
    } else {
      skip_trailer();
    }
  }
  const size_t count = taken_.copy(bytes.data(), bytes.size(), given_);
  given_ += count;
  return count;
}

/// Takes whole blocks, up to the stated end or the next header: a size may be missing or wrong.
void WavJoiner::take_samples() {
  const int64_t block = header_.block_bytes;
  const int64_t left = header_.data_end.value_or(INT64_MAX) - position_;
  const int64_t step = file_.is_live() ? kLiveStepBytes : kStepBytes;
  const int64_t wanted = std::min(left, (step + block - 1) / block * block);
  taken_ = file_.peek(position_, wanted + kSignatureBytes);
  const std::optional<Found> next = find_header(position_, taken_);
  int64_t count = std::min(wanted, next ? next->offset - position_ : std::ssize(taken_));
  if (next) {
    // The byte that pads an odd size would be a full-scale sample.
    const bool may_be_padded = block == 1 && !header_.data_end && count > 0 && count % 2 == 0;
    if (may_be_padded && taken_[count - 1] == '\0') --count;
    taken_.resize(count - count % block);
    return enter(*next);
  }
  const bool is_last = std::ssize(taken_) <= count;
  position_ += count;
  // A part of a block would put what follows out of step, but a codec can use a last one.
  const bool is_followed =
      !is_last && count % block != 0 && find_header(position_, file_.peek(position_, kStepBytes));
  taken_.resize(is_followed ? count - count % block : count);
  ended_ = is_last;
  cut_off_ = is_last && header_.data_end && count < left;
}

/// Passes over some of the tags and padding that follow samples.
void WavJoiner::skip_trailer() {
  const std::string bytes = file_.peek(position_, kStepBytes + kSignatureBytes);
  if (const std::optional<Found> next = find_header(position_, bytes)) return enter(*next);
  position_ += kStepBytes;
  ended_ = std::ssize(bytes) <= kStepBytes;
}

void WavJoiner::enter(const Found& next) {
  if (next.header.format == header_.format) {
    header_ = next.header;
    position_ = header_.data_start;
  } else {
    next_part_ = next.offset;
    ended_ = true;
  }
}

/// The first whole header whose signature is in `bytes`, which are those from `offset`.
std::optional<WavJoiner::Found> WavJoiner::find_header(int64_t offset, std::string_view bytes) {
  for (size_t wave = bytes.find("WAVE", kWaveOffset); wave != std::string_view::npos;
       wave = bytes.find("WAVE", wave + 1)) {
    const int64_t start = offset + static_cast<int64_t>(wave - kWaveOffset);
    const std::optional<WavHeader> header = read_wav_header(file_, start);
    if (header && !header->format.empty()) return Found{start, *header};
  }
  return {};
}

}  // namespace melisma::io
