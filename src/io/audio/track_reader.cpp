#include "io/audio/track_reader.h"

#include "io/audio/call_router.h"
#include "io/audio/centre_router.h"

namespace melisma::io {
namespace {

std::unique_ptr<Router> make_router(Piece::Kind kind) {
  using enum Piece::Kind;
  if (kind == stereo) return std::make_unique<CallRouter>();
  if (kind == mix || kind == channels) return nullptr;
  return std::make_unique<CentreRouter>(kind == guessed_surround);
}

}  // namespace

TrackReader::TrackReader(TimedFrames frames, const Hearing& hearing, WarningHandler warn)
    : pieces_(std::move(frames), hearing, std::move(warn)) {
  if (hearing.fidelity == Fidelity::reference) rounding_.emplace();
}

const AudioBlock* TrackReader::peek() {
  while (blocks_.empty() && !ended_) {
    if (std::optional<Piece> piece = next_piece()) {
      route(std::move(*piece));
    } else {
      drain();
      ended_ = true;
    }
  }
  return blocks_.empty() ? nullptr : &blocks_.front();
}

AudioBlock TrackReader::take() {
  AudioBlock block = std::move(blocks_.front());
  blocks_.pop_front();
  return block;
}

std::optional<Piece> TrackReader::next_piece() {
  if (!rounding_) return pieces_.next();
  while (true) {
    if (std::optional<Piece> decided = rounding_->pop()) return decided;
    std::optional<Piece> piece = pieces_.next();
    if (!piece) break;
    rounding_->push(std::move(*piece));
  }
  rounding_->finish();
  return rounding_->pop();
}

void TrackReader::route(Piece piece) {
  if (piece.kind != kind_) {
    drain();
    kind_ = piece.kind;
    router_ = make_router(kind_);
  }
  if (router_) {
    backlog_.append(piece);
    while (backlog_.hops() - backlog_.first() >= router_->look_ahead()) {
      router_->step(backlog_, blocks_);
    }
  } else if (kind_ == Piece::Kind::mix) {
    blocks_.push_back({{}, piece.start, std::move(piece.mix)});
  } else {
    for (int channel = 0; channel < std::ssize(piece.lanes); ++channel) {
      blocks_.push_back({{{}, channel}, piece.start, std::move(piece.lanes[channel])});
    }
  }
}

void TrackReader::drain() {
  if (!router_) return;
  backlog_.close();
  while (backlog_.first() < backlog_.hops()) router_->step(backlog_, blocks_);
  backlog_ = {};
}

}  // namespace melisma::io
