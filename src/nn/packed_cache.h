#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "melisma/ops.h"

namespace melisma::nn {

/// A model's packed weights, kept in a file from one load to the next, which then reads a quarter
/// of the bytes into huge pages and quantises nothing. The file may be deleted at any time. One
/// that is damaged, or is from other files or another way of packing, is replaced. Nothing here
/// fails.
class PackedCache {
 public:
  /// Where the files go by the environment; empty for nowhere.
  static std::filesystem::path usual_folder();

  /// For the model in a file or folder, on the CPU. One of under `least_bytes` is not worth
  /// keeping.
  PackedCache(const std::filesystem::path& folder, const std::filesystem::path& model,
              const Device& device, int64_t least_bytes = 16 << 20);

  /// The storage of what `pack` gives. `label` says all that it is made from. Every load must ask
  /// in the same order.
  Tensor storage(std::string_view label, const std::function<Tensor()>& pack);
  /// After a load that succeeded.
  void save() const;

 private:
  struct Entry {
    uint64_t label;  ///< Its hash.
    int64_t size;
  };

  bool read();

  std::filesystem::path file_;  // Empty if there is to be none.
  uint64_t source_ = 0;         // A hash of the state of the model's files.
  Device device_;
  int64_t least_bytes_;
  Tensor stored_;  // What is left of the file's weights,
  std::vector<Entry> stored_entries_;
  std::vector<Entry> entries_;  // and what has been given.
  std::vector<Tensor> given_;
  bool is_outdated_ = false;
};

}  // namespace melisma::nn
