#include "models/whisper/byte_pairs.h"

#include <functional>
#include <queue>
#include <tuple>

namespace melisma::whisper {
namespace {

constexpr size_t kSlots = size_t{1} << 17U;
constexpr uint16_t kFree = 0xFFFF;

}  // namespace

BytePairs::BytePairs(std::vector<std::string> tokens)
    : tokens_(std::move(tokens)), slots_(kSlots, kFree) {
  for (size_t id = 0; id < tokens_.size(); ++id) {
    uint16_t& slot = slots_[slot_of(tokens_[id])];
    if (slot == kFree) slot = static_cast<uint16_t>(id);
  }
}

size_t BytePairs::slot_of(std::string_view bytes) const {
  size_t slot = std::hash<std::string_view>()(bytes) % kSlots;
  while (slots_[slot] != kFree && tokens_[slots_[slot]] != bytes) slot = (slot + 1) % kSlots;
  return slot;
}

std::optional<int32_t> BytePairs::find(std::string_view bytes) const {
  const uint16_t id = slots_[slot_of(bytes)];
  return id == kFree ? std::nullopt : std::optional<int32_t>(id);
}

void BytePairs::encode(std::string_view piece, std::vector<int32_t>& ids) const {
  if (const auto whole = find(piece)) {
    ids.push_back(*whole);
    return;
  }
  // The parts form a list, indexed by their first byte. A queue keeps a long piece at n log n.
  struct Part {
    size_t previous;
    size_t end;  ///< 0 once it is merged into the part before.
  };
  std::vector<Part> parts(piece.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = {i - 1, i + 1};

  using Merge = std::tuple<int32_t, size_t, size_t>;  // Id, begin, end: lowest, then leftmost.
  std::priority_queue<Merge, std::vector<Merge>, std::greater<>> merges;
  const auto end_of_pair = [&](size_t begin) {
    const size_t middle = parts[begin].end;
    return middle == 0 || middle == piece.size() ? 0 : parts[middle].end;
  };
  const auto offer = [&](size_t begin) {
    const size_t end = end_of_pair(begin);
    if (end == 0) return;
    if (const auto id = find(piece.substr(begin, end - begin))) merges.emplace(*id, begin, end);
  };

  for (size_t i = 0; i < parts.size(); ++i) offer(i);
  while (!merges.empty()) {
    const auto [id, begin, end] = merges.top();
    merges.pop();
    if (end_of_pair(begin) != end) continue;  // One of the two has merged since.
    parts[parts[begin].end].end = 0;
    parts[begin].end = end;
    if (end < piece.size()) parts[end].previous = begin;
    if (begin > 0) offer(parts[begin].previous);
    offer(begin);
  }
  for (size_t begin = 0; begin < piece.size(); begin = parts[begin].end) {
    ids.push_back(find(piece.substr(begin, parts[begin].end - begin)).value());
  }
}

}  // namespace melisma::whisper
