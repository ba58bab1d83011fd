#include "weights/stored_tensor.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/half.h"

namespace melisma {
namespace {

constexpr int kBlock = 32;
/// What is not borrowed goes to the device in pieces of about so many values, which stay in the
/// cache. A whole copy on the host would spend most of its time in page faults.
constexpr int64_t kPiece = 1 << 16;
/// Rows that are gathered side by side, so that a transposed matrix is read in whole cache lines.
constexpr int64_t kRowsAtOnce = 32;
constexpr int64_t kMaxValues = std::numeric_limits<int32_t>::max();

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

/// Puts the rows that begin at `starts` one after another. `step` is from column to column.
template <size_t ValueBytes>
void copy_rows(std::span<const char* const> starts, int64_t columns, int64_t step, char* rows) {
  for (int64_t column = 0; column < columns; ++column) {
    for (size_t row = 0; row < starts.size(); ++row) {
      std::memcpy(rows + (row * columns + column) * ValueBytes,
                  starts[row] + column * step * ValueBytes, ValueBytes);
    }
  }
}

}  // namespace

StoredTensor::StoredTensor(ModelFile file, std::string name, Encoding encoding, const Shape& shape,
                           uint64_t offset, const Shape& strides)
    : file_(std::move(file)), name_(std::move(name)), encoding_(encoding), shape_(shape) {
  const Layout& layout = layout_of(encoding);
  int64_t count = 1;
  bool possible = (shape.rank() > 0 ? shape[-1] : 1) % layout.block_values == 0;
  for (const int64_t extent : shape) {
    possible = possible && extent > 0 && extent <= kMaxValues / count;
    if (possible) count *= extent;
  }
  if (!possible) {
    reject(file_.name(), "tensor {} has the impossible shape {}", quote(name_), to_string(shape));
  }
  uint64_t reach = strides.rank() > 0 ? 1 : count;  // In values; below 2^62.
  for (int64_t axis = strides.rank() - 1, in_order = 1; axis >= 0; in_order *= shape[axis--]) {
    if (shape[axis] == 1) continue;  // Its stride may be anything.
    if (strides[axis] < 0 || strides[axis] > kMaxValues) {
      reject(file_.name(), "tensor {} has the impossible strides {}", quote(name_),
             to_string(strides));
    }
    if (strides[axis] != in_order) strides_ = strides;
    reach += (shape[axis] - 1) * strides[axis];
  }
  const uint64_t size = reach / layout.block_values * layout.block_bytes;
  const uint64_t file_size = file_.bytes().size();
  if (offset > file_size || size > file_size - offset) {
    reject(file_.name(), "truncated: its {} bytes do not hold all of tensor {}", file_size,
           quote(name_));
  }
  bytes_ = file_.bytes().substr(offset, size);
}

StoredTensor StoredTensor::unread(ModelFile file, std::string name, std::string cause) {
  StoredTensor tensor(std::move(file), std::move(name));
  tensor.why_unread_ = std::move(cause);
  return tensor;
}

StoredTensor StoredTensor::of_unread_type(ModelFile file, std::string name, std::string_view type) {
  return unread(std::move(file), std::move(name),
                fmt::format("has type {}; only f32, f16 and bf16 are read", quote(type)));
}

void StoredTensor::require_readable() const {
  if (!why_unread_.empty()) reject(file_.name(), "tensor {} {}", quote(name_), why_unread_);
}

bool StoredTensor::is_copy_of(const StoredTensor& other) const {
  if (encoding_ != other.encoding_ || shape_ != other.shape_) return false;
  if (strides_ == other.strides_ && bytes_.data() == other.bytes_.data()) return true;
  const std::array loans = {file_.lend(bytes_), other.file_.lend(other.bytes_)};
  if (!is_strided() && !other.is_strided()) return bytes_ == other.bytes_;
  const auto in_order = [rows = shape_.count() / shape_[-1]](const StoredTensor& tensor) {
    return tensor.is_strided() ? tensor.gather(0, rows) : std::string(tensor.bytes_);
  };
  return in_order(*this) == in_order(other);
}

void StoredTensor::read(std::span<float> values) const {
  require_readable();
  const auto decode = layout_of(encoding_).decode;
  if (!is_strided()) return decode(bytes_.data(), values);
  decode(gather(0, (std::ssize(values) + shape_[-1] - 1) / shape_[-1]).data(), values);
}

std::string StoredTensor::gather(int64_t first_row, int64_t rows) const {
  const int64_t size = layout_of(encoding_).block_bytes;
  const int64_t columns = shape_[-1];
  const auto start_of = [&](int64_t row) {
    const char* start = bytes_.data();
    for (int axis = shape_.rank() - 2; axis >= 0; row /= shape_[axis--]) {
      start += row % shape_[axis] * strides_[axis] * size;
    }
    return start;
  };
  std::string bytes(rows * columns * size, '\0');
  std::vector<const char*> starts;
  for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
    starts.resize(std::min(kRowsAtOnce, rows - row));
    for (size_t i = 0; i < starts.size(); ++i) starts[i] = start_of(first_row + row + i);
    const auto copy = size == 4 ? copy_rows<4> : copy_rows<2>;
    copy(starts, columns, strides_[-1], &bytes[row * columns * size]);
  }
  return bytes;
}

Tensor StoredTensor::gathered(const Device& device) const {
  const int64_t rows = shape_.count() / shape_[-1];
  const int64_t piece_rows = (kPiece / shape_[-1] / kRowsAtOnce + 1) * kRowsAtOnce;
  Tensor result = Tensor::empty(device, {rows, shape_[-1]}, layout_of(encoding_).loaded_as);
  for (int64_t first = 0; first < rows; first += piece_rows) {
    const int64_t end = std::min(first + piece_rows, rows);
    const std::string piece = gather(first, end - first);
    result.slice(0, first, end).upload(std::as_bytes(std::span(piece)));
  }
  return result;
}

Tensor StoredTensor::dequantized(const Device& device) const {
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
  require_readable();
  if (squeezed(shape_) != squeezed(expected)) {
    reject(file_.name(), "tensor {} has shape {}, where the model's dimensions call for {}",
           quote(name_), to_string(shape_), to_string(expected));
  }
  const DType dtype = layout_of(encoding_).loaded_as;
  std::shared_ptr<const void> loan = file_.lend(bytes_);
  if (is_quantized()) return dequantized(device).reshape(expected);
  if (is_strided()) return gathered(device).reshape(expected);
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % size_of(dtype) == 0) {
    return Tensor::borrow(device, expected, dtype, std::move(loan));
  }
  Tensor copy = Tensor::empty(device, expected, dtype);
  copy.upload(std::as_bytes(std::span(bytes_)));
  return copy;
}

void add_axis(Shape& shape, int64_t extent, const ModelFile& file, std::string_view tensor) {
  if (shape.rank() == Shape::kMaxRank) {
    reject(file.name(), "tensor {} has more than {} axes", quote(tensor), Shape::kMaxRank);
  }
  shape.push_back(extent);
}

}  // namespace melisma
