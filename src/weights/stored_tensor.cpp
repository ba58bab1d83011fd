#include "weights/stored_tensor.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/half.h"

namespace melisma {
namespace {

constexpr int kBlock = 32;

template <class T>
void widen(const char* bytes, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = to_float(read_unaligned<T>(bytes + i * sizeof(T)));
  }
}

/// A block is an f16 scale, an f16 minimum if the type has one, and the values' codes.
template <int Bits, bool HasMinimum>
constexpr int kBlockBytes = (HasMinimum ? 4 : 2) + kBlock * Bits / 8;

/// Byte j holds codes j and j + 16, low nibble first. A word of fifth bits may come before them.
template <int Bits>
std::array<int8_t, kBlock> read_codes(const char* bytes) {
  if constexpr (Bits == 8) return read_unaligned<std::array<int8_t, kBlock>>(bytes);
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const auto nibbles = read_unaligned<std::array<uint64_t, 2>>(bytes + (Bits == 5 ? 4 : 0));
  std::array<uint64_t, 4> codes = {nibbles[0], nibbles[1], nibbles[0] >> 4U, nibbles[1] >> 4U};
  for (size_t i = 0; i < codes.size(); ++i) {
    codes[i] &= 0x0F * kEachByte;
    if constexpr (Bits == 5) {
      // Byte j keeps bit j alone; adding 0x7F carries that to the top of the byte.
      const uint64_t spread = (static_cast<uint8_t>(bytes[i]) * kEachByte) & 0x8040201008040201;
      codes[i] |= ((spread + 0x7F * kEachByte) >> 3U) & (0x10 * kEachByte);
    }
  }
  return std::bit_cast<std::array<int8_t, kBlock>>(codes);
}

template <int Bits, bool HasMinimum>
void dequantize(const char* bytes, std::span<float> values) {
  constexpr int kZero = HasMinimum || Bits == 8 ? 0 : 1 << (Bits - 1);
  for (size_t i = 0; i < values.size(); i += kBlock, bytes += kBlockBytes<Bits, HasMinimum>) {
    const float scale = to_float(read_unaligned<Half>(bytes));
    const float minimum = HasMinimum ? to_float(read_unaligned<Half>(bytes + 2)) : 0.0F;
    const auto codes = read_codes<Bits>(bytes + (HasMinimum ? 4 : 2));
    for (int j = 0; j < kBlock; ++j) {
      values[i + j] = scale * static_cast<float>(codes[j] - kZero) + minimum;
    }
  }
}

struct Layout {
  int block_values;
  int block_bytes;
  DType loaded_as;
  void (*decode)(const char* bytes, std::span<float> values);
};

template <int Bits, bool HasMinimum>
constexpr Layout kQuantized = {kBlock, kBlockBytes<Bits, HasMinimum>, DType::f32,
                               dequantize<Bits, HasMinimum>};

const Layout& layout_of(Encoding encoding) {
  static constexpr std::array<Layout, 8> kLayouts = {{{1, 4, DType::f32, widen<float>},
                                                      {1, 2, DType::f16, widen<Half>},
                                                      {1, 2, DType::bf16, widen<BFloat>},
                                                      kQuantized<4, false>,
                                                      kQuantized<4, true>,
                                                      kQuantized<5, false>,
                                                      kQuantized<5, true>,
                                                      kQuantized<8, false>}};
  return kLayouts.at(static_cast<size_t>(encoding));
}

Shape squeezed(const Shape& shape) {
  Shape result;
  for (const int64_t extent : shape) {
    if (extent != 1) result.push_back(extent);
  }
  return result;
}

}  // namespace

StoredTensor::StoredTensor(ModelFile file, std::string name, Encoding encoding, const Shape& shape,
                           uint64_t offset)
    : file_(std::move(file)), name_(std::move(name)), encoding_(encoding), shape_(shape) {
  const Layout& layout = layout_of(encoding);
  int64_t count = 1;
  bool possible = (shape.rank() > 0 ? shape[-1] : 1) % layout.block_values == 0;
  for (const int64_t extent : shape) {
    possible = possible && extent > 0 && extent <= std::numeric_limits<int32_t>::max() / count;
    if (possible) count *= extent;
  }
  if (!possible) {
    reject(file_.name(), "tensor {} has the impossible shape {}", quote(name_), to_string(shape));
  }
  const uint64_t size = count / layout.block_values * layout.block_bytes;
  const uint64_t file_size = file_.bytes().size();
  if (offset > file_size || size > file_size - offset) {
    reject(file_.name(), "truncated: its {} bytes do not hold all of tensor {}", file_size,
           quote(name_));
  }
  bytes_ = file_.bytes().substr(offset, size);
}

bool StoredTensor::is_copy_of(const StoredTensor& other) const {
  const std::array loans = {file_.lend(bytes_), other.file_.lend(other.bytes_)};
  return encoding_ == other.encoding_ && shape_ == other.shape_ && bytes_ == other.bytes_;
}

void StoredTensor::read(std::span<float> values) const {
  layout_of(encoding_).decode(bytes_.data(), values);
}

/// In pieces that stay in the cache. A whole copy on the host would spend most of its time in page
/// faults.
Tensor StoredTensor::dequantized(const Device& device) const {
  constexpr int64_t kPiece = 1 << 16;
  const Layout& layout = layout_of(encoding_);
  Tensor result = Tensor::empty(device, {shape_.count()});
  std::vector<float> piece;
  for (int64_t first = 0; first < result.count(); first += kPiece) {
    piece.resize(std::min(kPiece, result.count() - first));
    layout.decode(bytes_.data() + first / layout.block_values * layout.block_bytes, piece);
    result.slice(0, first, first + std::ssize(piece)).upload(std::as_bytes(std::span(piece)));
  }
  return result;
}

Tensor StoredTensor::load(const Shape& expected, const Device& device) const {
  if (squeezed(shape_) != squeezed(expected)) {
    reject(file_.name(), "tensor {} has shape {}, where the model's dimensions call for {}",
           quote(name_), to_string(shape_), to_string(expected));
  }
  const DType dtype = layout_of(encoding_).loaded_as;
  std::shared_ptr<const void> loan = file_.lend(bytes_);
  if (is_quantized()) return dequantized(device).reshape(expected);
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % size_of(dtype) == 0) {
    return Tensor::borrow(device, expected, dtype, std::move(loan));
  }
  Tensor copy = Tensor::empty(device, expected, dtype);
  copy.upload(std::as_bytes(std::span(bytes_)));
  return copy;
}

}  // namespace melisma
