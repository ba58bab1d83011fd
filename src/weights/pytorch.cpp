// The file is a zip archive of one folder, in which nothing is compressed. `data.pkl` is a pickle
// of the saved object, where a tensor is a view of a storage, whose values are in `data/KEY`.
#include "weights/pytorch.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <optional>

#include "weights/pickle.h"

namespace melisma {
namespace {

using Kind = PickledObject::Kind;

constexpr std::string_view kZipMagic = "PK\3\4";
/// The older format begins with a pickle of this number.
constexpr std::string_view kLegacyMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

constexpr int kMaxEntries = 1 << 17;  // Of the archive, and of all dictionaries together.
constexpr int kMaxDepth = 16;
constexpr size_t kMaxNameBytes = 512;

constexpr std::string_view kTensor = "torch._utils._rebuild_tensor_v2";
constexpr std::string_view kParameter = "torch._utils._rebuild_parameter";
constexpr std::string_view kF32 = "torch.FloatStorage";
constexpr std::string_view kF16 = "torch.HalfStorage";
constexpr std::string_view kBF16 = "torch.BFloat16Storage";
constexpr auto kGlobals = std::to_array<std::string_view>(
    {kTensor, kParameter, kF32, kF16, kBF16, "torch.DoubleStorage", "torch.LongStorage",
     "torch.IntStorage", "torch.ShortStorage", "torch.CharStorage", "torch.ByteStorage",
     "torch.BoolStorage"});

bool is_legacy(const ModelFile& file) {
  // From protocol 4, the size of a frame comes before it.
  return file.bytes().starts_with('\x80') &&
         file.bytes().substr(0, 32).find(kLegacyMagic) != std::string_view::npos;
}

/// The entries of the archive as views of the file, by their names within its folder.
class Archive {
 public:
  explicit Archive(const ModelFile& file) : file_(file) {
    zip_error_t error;
    zip_error_init(&error);
    const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> error_owner(&error,
                                                                              zip_error_fini);
    source_ = zip_source_buffer_create(file.bytes().data(), file.bytes().size(), 0, &error);
    if (source_) zip_.reset(zip_open_from_source(source_, ZIP_RDONLY, &error));
    if (!zip_) {
      zip_source_free(source_);
      reject(file.name(), "a truncated or damaged zip archive: {}", zip_error_strerror(&error));
    }
    const int64_t count = zip_get_num_entries(zip_.get(), 0);
    if (count > kMaxEntries) reject(file.name(), "more than {} entries", kMaxEntries);
    for (int64_t index = 0; index < count; ++index) {
      const char* path = zip_get_name(zip_.get(), index, ZIP_FL_ENC_RAW);
      if (const char* slash = path ? std::strchr(path, '/') : nullptr) {
        indices_.emplace(slash + 1, index);
      }
    }
  }

  bool has(std::string_view name) const { return indices_.contains(name); }

  std::string_view entry(std::string_view name) const {
    const auto found = indices_.find(name);
    zip_stat_t stat;
    if (found == indices_.end() || zip_stat_index(zip_.get(), found->second, 0, &stat) != 0) {
      reject(file_.name(), "not a whole PyTorch file: the archive has no {}", quote(name));
    }
    if (stat.comp_method != ZIP_CM_STORE || stat.encryption_method != ZIP_EM_NONE) {
      reject(file_.name(), "{} is compressed or encrypted; use the file as torch.save wrote it",
             quote(name));
    }
    const std::optional<size_t> offset = stat.size == 0 ? 0 : offset_of(found->second);
    if (!offset || stat.size != stat.comp_size || stat.size > file_.bytes().size() - *offset) {
      reject(file_.name(), "a truncated or damaged zip archive: cannot read {}", quote(name));
    }
    return file_.bytes().substr(*offset, stat.size);
  }

 private:
  /// libzip does not say where an entry lies, but reading its first byte moves the source there.
  std::optional<size_t> offset_of(uint64_t index) const {
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
        zip_fopen_index(zip_.get(), index, ZIP_FL_COMPRESSED), zip_fclose);
    char first = 0;
    if (!entry || zip_fread(entry.get(), &first, 1) != 1) return {};
    const auto offset = static_cast<size_t>(zip_source_tell(source_) - 1);
    if (offset >= file_.bytes().size() || file_.bytes()[offset] != first) return {};
    return offset;
  }

  const ModelFile& file_;
  zip_source_t* source_;  ///< Owned by zip_.
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
  std::map<std::string_view, uint64_t> indices_;
};

/// Makes sense of the calls by which Python would rebuild one tensor.
class TensorReader {
 public:
  TensorReader(const ModelFile& file, const Archive& archive, const std::string& name)
      : file_(file), archive_(archive), name_(name) {}

  StoredTensor read(const PickledObject* call) const {
    if (call->text == kParameter) call = &item(*call->items[0], 0, Kind::call);
    require(call->text == kTensor);
    // (storage, offset, shape, strides, ...), where storage is ("storage", type, key, ...).
    const PickledObject& arguments = *call->items[0];
    const PickledObject& id = item(item(arguments, 0, Kind::reference), 0, Kind::tuple);
    const std::string_view type = item(id, 1, Kind::global).text;
    const std::string_view key = item(id, 2, Kind::text).text;
    const int64_t first = item(arguments, 1, Kind::integer).integer;
    const Shape shape = numbers(item(arguments, 2, Kind::tuple));
    const Shape strides = numbers(item(arguments, 3, Kind::tuple));
    require(strides.rank() == shape.rank() && key.size() <= kMaxNameBytes);

    if (type != kF32 && type != kF16 && type != kBF16) {
      return StoredTensor::of_unread_type(file_, name_, type);
    }
    if (std::ranges::count(shape, 0) > 0) return StoredTensor::unread(file_, name_, "is empty");
    const Encoding encoding = type == kF32   ? Encoding::f32
                              : type == kF16 ? Encoding::f16
                                             : Encoding::bf16;
    return view(archive_.entry(fmt::format("data/{}", key)), encoding, first, shape, strides);
  }

 private:
  StoredTensor view(std::string_view storage, Encoding encoding, int64_t first, const Shape& shape,
                    const Shape& strides) const {
    const int64_t size = encoding == Encoding::f32 ? 4 : 2;
    if (first >= 0 && first < std::ssize(storage) / size) {
      storage.remove_prefix(first * size);
      StoredTensor tensor(file_, name_, encoding, shape, storage.data() - file_.bytes().data(),
                          strides);
      // A few bytes could stand for gigabytes.
      if (shape.count() * size > std::ssize(tensor.bytes())) {
        return StoredTensor::unread(file_, name_, "is a view that repeats its values");
      }
      if (tensor.bytes().size() <= storage.size()) return tensor;
    }
    reject(file_.name(), "tensor {} does not lie within its storage", quote(name_));
  }

  void require(bool condition) const {
    if (!condition) reject(file_.name(), "tensor {} has a damaged description", quote(name_));
  }

  const PickledObject& item(const PickledObject& parent, size_t index, Kind kind) const {
    require(index < parent.items.size() && parent.items[index]->kind == kind);
    return *parent.items[index];
  }

  Shape numbers(const PickledObject& tuple) const {
    Shape shape;
    for (size_t i = 0; i < tuple.items.size(); ++i) {
      add_axis(shape, item(tuple, i, Kind::integer).integer, file_, name_);
    }
    return shape;
  }

  const ModelFile& file_;
  const Archive& archive_;
  const std::string& name_;
};

/// Counts what it visits, because a few dictionaries that share their values can lead to billions.
struct DictionaryWalk {
  void visit(const PickledObject& dictionary, const std::string& prefix, int depth) {
    if (depth == kMaxDepth) reject(file.name(), "dictionaries nested more than {} deep", kMaxDepth);
    for (size_t i = 0; i < dictionary.items.size(); i += 2) {
      if (++visited > kMaxEntries) reject(file.name(), "more than {} entries", kMaxEntries);
      const PickledObject& key = *dictionary.items[i];
      const PickledObject& value = *dictionary.items[i + 1];
      if (key.kind != Kind::text) continue;
      const std::string name = prefix + std::string(key.text);
      if (name.size() > kMaxNameBytes) {
        reject(file.name(), "the key {} is longer than {} bytes", quote(name), kMaxNameBytes);
      }
      if (value.kind == Kind::dictionary) {
        visit(value, name + '/', depth + 1);
      } else if (value.kind == Kind::integer) {
        contents.integers[name] = value.integer;
      } else if (value.kind == Kind::call) {
        contents.tensors.insert_or_assign(name, TensorReader(file, archive, name).read(&value));
      }
    }
  }

  const ModelFile& file;
  const Archive& archive;
  PyTorchContents contents = {};
  int visited = 0;
};

}  // namespace

bool is_pytorch(const ModelFile& file) {
  return file.bytes().starts_with(kZipMagic) || is_legacy(file);
}

PyTorchContents read_pytorch(const ModelFile& file) {
  if (is_legacy(file)) {
    reject(file.name(), "in the format of PyTorch before 1.6, which is not read; save it again");
  }
  if (!is_pytorch(file)) reject(file.name(), "not a PyTorch file");
  const auto loan = file.lend(file.bytes());  // Gives back the pages around each entry's header.
  const Archive archive(file);
  if (archive.has("byteorder") && archive.entry("byteorder") != "little") {
    reject(file.name(), "saved on a big-endian machine; only little-endian files are read");
  }
  const Pickle pickle(ModelFile(file.name() + ": data.pkl", archive.entry("data.pkl")), kGlobals);
  if (pickle.root().kind != Kind::dictionary) reject(file.name(), "holds no dictionary");
  DictionaryWalk walk{file, archive};
  walk.visit(pickle.root(), "", 0);
  return std::move(walk.contents);
}

}  // namespace melisma
