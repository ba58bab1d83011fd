#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace melisma::whisper {

/// Byte-pair encoding in which a token's id is its rank, so that no list of merges is needed.
class BytePairs {
 public:
  /// Fewer than 65535 tokens, among which is every single byte.
  explicit BytePairs(std::vector<std::string> tokens);

  const std::string& bytes_of(int32_t id) const { return tokens_[id]; }
  /// Appends the ids of one piece of text.
  void encode(std::string_view piece, std::vector<int32_t>& ids) const;

 private:
  /// The slot that holds these bytes, or the free one where they would go.
  size_t slot_of(std::string_view bytes) const;
  std::optional<int32_t> find(std::string_view bytes) const;

  std::vector<std::string> tokens_;
  /// Ids by hash, probed linearly. A node-based map would cost every start 50,000 allocations.
  std::vector<uint16_t> slots_;
};

}  // namespace melisma::whisper
