#include "weights/pytorch.h"

#include <numeric>

#include "model/refusal.h"
#include "property.h"
#include "support/pytorch_file.h"
#include "support/random_model.h"
#include "support/temporary_folder.h"

namespace melisma::test {
namespace {

namespace fs = std::filesystem;
using Floats = std::vector<float>;

const Device& cpu() {
  static const Device kDevice = Device::open("cpu", {.threads = 1});
  return kDevice;
}

fs::path saved_by_torch(const char* name) {
  return fs::path(MELISMA_SOURCE_DIR "/tests/fixtures/pytorch") / name;
}

Floats values_of(const StoredTensor& tensor) {
  return tensor.load(tensor.shape(), cpu()).to_floats();
}

Floats counting(int64_t count, float first = 0) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

void expect_refused(const std::string& bytes, const std::string& cause) {
  expect_refusal([&] { read_pytorch(ModelFile("a.pt", bytes)); }, "a.pt", cause);
}

/// With one tensor `x`, over a storage of six values.
std::string file_of_view(int64_t offset, const Shape& shape, const Shape& strides) {
  return pytorch_file(
      pickled::dictionary({{"x", pickled::tensor("Float", 0, offset, shape, strides)}}),
      {encode_floats(counting(6), DType::f32), std::string(100, 'x')});
}

TEST(PyTorchFile, ReadsWhatTorchSaves) {
  for (const char* name : {"protocol2.pt", "protocol4.pt"}) {
    const auto [tensors, integers] = read_pytorch(ModelFile(saved_by_torch(name)));
    EXPECT_EQ(tensors.size(), 14);
    EXPECT_EQ(values_of(tensors.at("whole")), counting(24));
    EXPECT_EQ(tensors.at("permuted").shape(), (Shape{4, 2, 3}));
    EXPECT_EQ(values_of(tensors.at("permuted")),
              (Floats{0, 4, 8,  12, 16, 20, 1, 5, 9,  13, 17, 21,
                      2, 6, 10, 14, 18, 22, 3, 7, 11, 15, 19, 23}));
    EXPECT_EQ(values_of(tensors.at("sliced")), (Floats{16, 18, 20, 22}));
    EXPECT_EQ(values_of(tensors.at("scalar")), Floats{17});
    EXPECT_EQ(values_of(tensors.at("half")), (Floats{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}));
    EXPECT_EQ(values_of(tensors.at("bfloat")), counting(12, 12));
    EXPECT_EQ(values_of(tensors.at("parameter")), (Floats{0.5, -2}));
    EXPECT_EQ(values_of(tensors.at("norm/running_var")), (Floats{1, 1}));
    EXPECT_THAT(integers, testing::ElementsAre(testing::Pair("settings/low", -(1LL << 33)),
                                               testing::Pair("settings/step", 1LL << 40)));
  }
}

TEST(PyTorchFile, RefusesATensorThatIsNoWeightOnlyWhenItIsUsed) {
  const fs::path path = saved_by_torch("protocol2.pt");
  const StoredTensors tensors = read_pytorch(ModelFile(path)).tensors;
  expect_refusal([&] { values_of(tensors.at("norm/num_batches_tracked")); }, path, "LongStorage");
  expect_refusal([&] { values_of(tensors.at("repeated")); }, path, "repeats its values");
  expect_refusal([&] { tensors.at("empty").read({}); }, path, "is empty");
}

TEST(PyTorchFile, BorrowsSharedStoragesFromTheFile) {
  const ModelFile file(saved_by_torch("protocol2.pt"));
  const StoredTensors tensors = read_pytorch(file).tensors;
  const char* whole = tensors.at("whole").bytes().data();
  EXPECT_EQ(whole, &file.bytes().at(file.bytes().find(encode_floats(counting(24), DType::f32))));
  EXPECT_EQ(tensors.at("scalar").bytes().data(), whole + 17 * sizeof(float));
}

TEST(PyTorchFile, NamesAGlobalThatItWillNotUse) {
  const fs::path module = saved_by_torch("module.pt");
  expect_refusal([&] { read_pytorch(ModelFile(module)); }, module,
                 "torch.nn.modules.linear.Linear");
  expect_refused(pytorch_file("cmath\nsqrt\n(K\4tR"), "names \"math.sqrt\"");
  expect_refused(pytorch_file(pickled::text("argparse") + pickled::text("Namespace") + '\x93'),
                 "names \"argparse.Namespace\"");
}

TEST(PyTorchFile, SaysWhatElseAFileIs) {
  const fs::path legacy = saved_by_torch("legacy.pt");
  expect_refusal([&] { Checkpoint::open(legacy); }, legacy, "PyTorch before 1.6");
  expect_refused("<!DOCTYPE html>", "not a PyTorch file");
  expect_refused(zip_file({{"folder/notes.txt", "text"}}), "has no \"data.pkl\"");
  expect_refused(zip_file({{"a/data.pkl", "}."}}, 8), "is compressed");
  expect_refused(zip_file({{"a/data.pkl", "}."}, {"a/byteorder", "big"}}), "big-endian");
  expect_refused(pytorch_file("]"), "holds no dictionary");
}

TEST(PyTorchFile, RefusesADamagedPickle) {
  for (const auto& [opcodes, cause] : Pairs{{"", "too few objects"},
                                            {"}(s", "too few objects"},
                                            {"}u", "mark is missing"},
                                            {"}(Nu", "key without a value"},
                                            {"]NNs", "wrong type"},
                                            {"N)R", "wrong type"},
                                            {"h\5", "memo 5 is not set"},
                                            {"}r\xFF\xFF\xFF\x7F", "out of order"},
                                            {"X\xFF\xFF\xFF\x7F", "truncated"},
                                            {"ctorch", "truncated"},
                                            {"\x81", "opcode 0x81"}}) {
    expect_refused(pytorch_file(opcodes), cause);
  }
  expect_refused(
      pytorch_file(pickled::dictionary({{"x", "ctorch._utils\n_rebuild_parameter\n)R"}})),
      "\"x\" has a damaged description");
}

TEST(PyTorchFile, KeepsToItsLimits) {
  expect_refused(pytorch_file(std::string(9 << 20, 'N')), "the limit is");
  expect_refused(pytorch_file(std::string((1 << 20) + 1, 'N')), "more than 1048576 objects");
  expect_refused(pytorch_file(std::string(65, '(')), "nested more than 64");
  expect_refused(pytorch_file(pickled::dictionary({{std::string(513, 'k'), "N"}})), "longer than");
  expect_refused(pytorch_file("}q\1" + pickled::text("itself") + "h\1s"), "nested more than 16");
  // Each holds the one before ten times, so 10^12 ways lead to the first.
  std::string shared = "}q\1";
  for (int depth = 0; depth < 12; ++depth)
    shared += pickled::dictionary(Pairs(10, {"a", "h\1"})) + "q\1";
  expect_refused(pytorch_file(shared), "more than 131072 entries");
}

TEST(PyTorchFile, RefusesAViewThatLeavesItsStorage) {
  for (const int64_t offset : {int64_t{-1}, int64_t{1}, int64_t{6}, INT64_MAX}) {
    expect_refused(file_of_view(offset, {2, 3}, {3, 1}), "does not lie within its storage");
  }
  expect_refused(file_of_view(0, {2, 3}, {4, 1}), "does not lie within its storage");
  expect_refused(file_of_view(3, {2, 3}, {-3, 1}), "impossible strides");
  expect_refused(file_of_view(0, {3}, {INT64_MAX}), "impossible strides");
  expect_refused(file_of_view(0, {INT32_MAX, 2}, {1, 1}), "impossible shape");
  expect_refused(file_of_view(0, {2, 3}, {1}), "damaged description");
  expect_refused(pytorch_file(pickled::dictionary({{"x", pickled::tensor("Half", 7, 0, {}, {})}})),
                 "has no \"data/7\"");
}

TEST(PyTorchFile, KnowsACopyWhateverItsLayout) {
  const std::string bytes =
      pytorch_file(pickled::dictionary({{"rows", pickled::tensor("Half", 0, 0, {2, 3}, {3, 1})},
                                        {"same", pickled::tensor("Half", 1, 0, {2, 3}, {1, 2})},
                                        {"other", pickled::tensor("Half", 0, 0, {2, 3}, {1, 2})}}),
                   {encode_floats(counting(6), DType::f16),
                    encode_floats(Floats{0, 3, 1, 4, 2, 5}, DType::f16)});
  const StoredTensors tensors = read_pytorch(ModelFile("a.pt", bytes)).tensors;
  EXPECT_TRUE(tensors.at("rows").is_copy_of(tensors.at("same")));
  EXPECT_FALSE(tensors.at("rows").is_copy_of(tensors.at("other")));
}

TEST(PyTorchProperty, AnyViewGivesItsValuesInOrder) {
  check_property([] {
    const auto pick = [](int least, int most) {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
    };
    // Axes go from the innermost in memory to the outermost, with gaps, into any place.
    std::vector<int64_t> extents;
    std::vector<int64_t> strides;
    int64_t reach = 1;
    for (int rank = pick(0, 4), axis = 0; axis < rank; ++axis) {
      const int place = pick(0, axis);
      extents.insert(extents.begin() + place, pick(1, rank <= 2 ? 40 : 5));
      strides.insert(strides.begin() + place, reach + pick(0, 1));
      reach = extents[place] * strides[place];
    }
    const int offset = pick(0, 3);
    Floats storage(offset + reach);
    for (size_t i = 0; i < storage.size(); ++i) storage[i] = static_cast<float>(i % 251);
    Floats expected;
    for (int64_t i = 0; i < Shape(extents).count(); ++i) {
      int64_t at = offset;
      for (int64_t axis = std::ssize(extents) - 1, rest = i; axis >= 0; rest /= extents[axis--]) {
        at += rest % extents[axis] * strides[axis];
      }
      expected.push_back(storage[at]);
    }
    const int type = pick(0, 2);
    const std::string view = pickled::tensor(std::array{"Float", "Half", "BFloat16"}[type], 0,
                                             offset, Shape(extents), Shape(strides));
    const std::string bytes = pytorch_file(
        pickled::dictionary({{std::string(pick(1, 4), 'x'), view}}),  // Any alignment.
        {encode_floats(storage, std::array{DType::f32, DType::f16, DType::bf16}[type])});
    const StoredTensor tensor = read_pytorch(ModelFile("a.pt", bytes)).tensors.begin()->second;
    RC_ASSERT(values_of(tensor) == expected);
    Floats first(pick(0, static_cast<int>(expected.size())));
    tensor.read(first);
    expected.resize(first.size());
    RC_ASSERT(first == expected);
  });
}

TEST(PyTorchProperty, DamageGivesOneLineOrTensorsWithinTheFile) {
  const std::string whole(ModelFile(saved_by_torch("protocol2.pt")).bytes());
  const auto place = rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, whole.size()));
  check_property(
      [&] {
        std::string bytes = whole;
        for (int changes = *rc::gen::inRange(1, 4); changes > 0; --changes) {
          bytes[*place] = *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<char>());
        }
        if (*place % 8 == 0) bytes.resize(*place);
        try {
          for (const auto& [name, tensor] : read_pytorch(ModelFile("a.pt", bytes)).tensors) {
            const std::string_view data = tensor.bytes();
            RC_ASSERT(data.empty() ||
                      (data.begin() >= bytes.data() && data.end() <= bytes.data() + bytes.size()));
          }
        } catch (const Error& error) {
          const std::string message = error.what();
          RC_ASSERT(error.kind() == ErrorKind::model);
          RC_ASSERT(message.starts_with("a.pt: ") && message.find('\n') == std::string::npos);
        }
      },
      2000);
}

class OpenaiCheckpoint : public testing::Test {
 protected:
  std::unique_ptr<Checkpoint> open(const Pairs& items) const {
    write_file(path,
               pytorch_file(pickled::dictionary(items), {encode_floats(counting(6), DType::f16)}));
    return Checkpoint::open(path);
  }

  const TemporaryFolder folder;
  const fs::path path = folder / "tuned.en.pt";
  const ModelShape shape = small_shape(80, 51864, 3, 2);
};

TEST_F(OpenaiCheckpoint, ReadsDimensionsTensorsAndTheVocabularyBesideIt) {
  const std::string state = pickled::dictionary({{"a.b", pickled::tensor("Half", 0, 0, {6}, {1})}});
  const auto checkpoint = open({{"dims", pickled::dimensions(shape)}, {"model_state_dict", state}});
  EXPECT_EQ(checkpoint->shape(), shape);
  EXPECT_EQ(checkpoint->tensor("a.b", {6}, cpu()).to_floats(), counting(6));
  EXPECT_EQ(checkpoint->harmless_shortcuts(), Shortcuts{});
  expect_refusal([&] { checkpoint->text_tokens(); }, path, "no tuned.en.tokenizer.json beside it");
  const std::vector<std::string> tokens = synthetic_tokens(shape.vocabulary);
  write_file(folder / "tuned.en.tokenizer.json",
             R"({"model":{"vocab":)" + vocab_json(tokens) + "}}");
  EXPECT_EQ(checkpoint->text_tokens(), tokens);
}

TEST_F(OpenaiCheckpoint, RefusesDimensionsThatAreMissingOrImpossible) {
  expect_refusal([&] { open({}); }, path, "name the folder");
  const auto expect_refused_with = [&](const char* key, int64_t value, const char* cause) {
    const std::string dims =
        pickled::dimensions(shape) + pickled::text(key) + pickled::integer(value) + 's';
    expect_refusal([&] { open({{"dims", dims}}); }, path, cause);
  };
  expect_refused_with("n_vocab", 32000, "vocabulary size is 32000");
  expect_refused_with("n_mels", (1LL << 32) + 80, "n_mels is out of range");
  expect_refused_with("n_text_state", 64, "differs from n_audio_state");
  expect_refused_with("n_text_head", INT32_MAX, "only heads of 64");
}

}  // namespace
}  // namespace melisma::test
