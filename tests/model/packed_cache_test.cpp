#include "nn/packed_cache.h"

#include <gmock/gmock.h>

#include <fstream>

#include "nn/layers.h"
#include "support/temporary_folder.h"

namespace melisma::test {
namespace {

namespace fs = std::filesystem;

class PackedCaching : public testing::Test {
 protected:
  PackedCaching() {
    fs::create_directory(model_);
    link_to("LICENSE");
  }

  /// A file that was just written would not be cached.
  void link_to(const char* name) {
    fs::remove(model_ / "weights");
    fs::create_symlink(fs::path(MELISMA_SOURCE_DIR) / name, model_ / "weights");
  }

  /// Says whether that took the weights from their source, and expects the right ones either way.
  bool load(float scale = 1, const char* isa = "") {
    const Device device = Device::open("cpu", {.cpu_isa = isa});
    bool was_read = false;
    const auto source = [&](const std::string& name, const Shape& shape) {
      was_read = true;
      std::vector<float> values(shape.count());
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = static_cast<float>((i + name.size()) % 97);
      return Tensor::from(device, shape, values);
    };
    const auto bytes_from = [&](nn::PackedCache* cache) {
      const nn::Loader loader(source, device, ops::Precision::int8, cache);
      std::vector<std::byte> all;
      for (const auto& [name, rows] : {std::pair("a", 7), {"bc", 3000}, {"def", 70}}) {
        const Tensor storage = loader.packed(name, {rows, 200}, scale).storage;
        all.resize(all.size() + storage.count());
        storage.download(std::span(all).last(storage.count()));
      }
      return all;
    };
    const std::vector<std::byte> expected = bytes_from(nullptr);
    was_read = false;
    nn::PackedCache cache(cache_, model_, device, 0);
    EXPECT_TRUE(bytes_from(&cache) == expected);
    cache.save();
    return was_read;
  }

  fs::path file() const { return *fs::directory_iterator(cache_); }

  TemporaryFolder folder_;
  fs::path model_ = folder_.path() / "model";
  fs::path cache_ = folder_.path() / "cache";
};

TEST_F(PackedCaching, ServesTheNextLoadAndIsPrivate) {
  EXPECT_TRUE(load());
  EXPECT_FALSE(load());
  EXPECT_EQ(fs::status(file()).permissions() & (fs::perms::group_all | fs::perms::others_all),
            fs::perms::none);
}

TEST_F(PackedCaching, IsNotUsedForOtherFilesOrOtherWeights) {
  load();
  link_to("NOTICE");
  EXPECT_TRUE(load());
  EXPECT_TRUE(load(0.5));
  std::ofstream(model_ / "new") << "It may yet change within this second";
  EXPECT_TRUE(load(0.5));
  EXPECT_TRUE(load(0.5));
}

TEST_F(PackedCaching, GivesEachInstructionSetItsOwnPacking) {
  try {
    Device::open("cpu", {.cpu_isa = "baseline"});
  } catch (const Error&) {
    GTEST_SKIP() << "this build has one instruction set";
  }
  load();
  load(1, "baseline");
  EXPECT_FALSE(load(1, "baseline"));
  EXPECT_FALSE(load());
}

TEST_F(PackedCaching, IsReplacedIfItIsDamaged) {
  load();
  const auto size = static_cast<int64_t>(fs::file_size(file()));
  for (const int64_t offset :
       {int64_t{0}, int64_t{8}, int64_t{23}, int64_t{41}, size / 3, size - 1}) {
    std::fstream stream(file(), std::ios::in | std::ios::out | std::ios::binary);
    const int byte = stream.seekg(offset).get();
    stream.seekp(offset).put(static_cast<char>(byte ^ 0x80)).flush();
    EXPECT_TRUE(load()) << offset;
    EXPECT_FALSE(load()) << offset;
  }
  fs::resize_file(file(), size / 2);
  EXPECT_TRUE(load());
}

TEST_F(PackedCaching, DoesWithoutAFolderThatCannotBeMade) {
  std::ofstream(cache_) << "A file";
  EXPECT_TRUE(load());
  EXPECT_TRUE(load());
}

}  // namespace
}  // namespace melisma::test
