// Model and decoding code must reach device memory through operators and transfers alone.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>
#include <mutex>

#include "backends/cpu/context.h"
#include "backends/cpu/cpu_backend.h"
#include "pipeline/setups.h"
#include "support/random_parakeet.h"

namespace melisma::test {
namespace {

/// The CPU's kernels on memory that starts as NaN, and that faults when touched from outside them.
class SealedBackend final : public Backend {
 public:
  explicit SealedBackend(bool is_host) : is_host_(is_host) {
#ifdef MADV_HUGEPAGE
    madvise(arena_, kArenaBytes, MADV_HUGEPAGE);  // Far fewer pages to protect.
#endif
  }
  ~SealedBackend() override { munmap(arena_, kArenaBytes); }

  /// A letter for each call, and one of these for everything else.
  static constexpr char kUpload = '#', kDownload = '$', kAllocation = '+', kWait = '.';
  std::string log;

  DeviceInfo info() const override { return {"sealed", "memory that the host cannot read"}; }
  BackendTraits traits() const override {
    BackendTraits traits = kernels_->traits();
    traits.is_host = is_host_;
    traits.saturating_rows = 4000;
    return traits;
  }

  std::shared_ptr<Buffer> allocate(const Device& device, size_t size) override {
    const Opened opened(*this, kAllocation);
    std::byte* start = arena_ + used_;
    used_ += round_up(static_cast<int64_t>(size), 64);
    if (used_ > kArenaBytes) throw Error(ErrorKind::device, "sealed: out of memory");
    std::memset(start, 0xFF, size);
    return std::make_shared<cpu::CpuBuffer>(device, size,
                                            std::shared_ptr<void>(start, [](void*) {}));
  }
  void run(const calls::Call& call) override {
    const Opened opened(*this, letter_of(call.index()));
    kernels_->run(call);
  }
  void synchronize() override { const Opened opened(*this, kWait); }

  static char letter_of(size_t call) { return static_cast<char>('A' + call); }

 private:
  static constexpr size_t kArenaBytes = size_t{1} << 30U;

  class Opened {
   public:
    Opened(SealedBackend& backend, char event) : backend_(backend), lock_(backend.mutex_) {
      backend.log += event;
      if (backend.depth_++ == 0) mprotect(backend.arena_, kArenaBytes, PROT_READ | PROT_WRITE);
    }
    ~Opened() {
      if (--backend_.depth_ == 0) mprotect(backend_.arena_, kArenaBytes, PROT_NONE);
    }

   private:
    SealedBackend& backend_;
    std::lock_guard<std::recursive_mutex> lock_;
  };

  void write(std::span<const std::byte> from, Buffer& to, size_t offset) override {
    const Opened opened(*this, kUpload);
    kernels_->upload(from, to, offset);
  }
  void read(Buffer& from, size_t offset, std::span<std::byte> to) override {
    const Opened opened(*this, kDownload);
    kernels_->download(from, offset, to);
  }

  bool is_host_;
  std::shared_ptr<Backend> kernels_ = cpu::make_backend({.threads = 1});
  std::recursive_mutex mutex_;
  int depth_ = 0;
  size_t used_ = 0;
  std::byte* arena_ = static_cast<std::byte*>(
      mmap(nullptr, kArenaBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
};

Transcript transcribe_on(const Device& device, ops::Precision precision,
                         const TranscribeOptions& options) {
  Transcriber transcriber(Model::load(random_model_path(), device, precision), 1);
  return transcriber.transcribe(synthetic_waveform(kSampleRate * 9 / 10), options);
}

TEST(SealedDevice, FaultsWhenTheHostLooks) {
  const auto look = [] {
    const Tensor tensor = Tensor::empty(Device(std::make_shared<SealedBackend>(false)), {1});
    return *cpu::data<volatile float>(tensor);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(look(), "");
}

TEST(SealedDevice, GivesTheCpusTranscriptInBothModes) {
  TranscribeOptions beams = brief_options(Mode::sequential);
  beams.beam_size = 3;
  beams.max_window_tokens = 6;
  beams.initial_prompt = "abcd";
  TranscribeOptions samples = brief_options(Mode::batched);
  samples.temperatures = {0.7};
  samples.best_of = 2;
  samples.fold_padding = samples.thin_encoder = true;
  for (const auto& [precision, options] :
       {std::pair(ops::Precision::f32, beams), {ops::Precision::int8, samples}}) {
    const Transcript sealed =
        transcribe_on(Device(std::make_shared<SealedBackend>(true)), precision, options);
    const Transcript plain = transcribe_on(cpu(), precision, options);
    ASSERT_FALSE(words_of(plain).empty());
    EXPECT_EQ(tokens_of(sealed), tokens_of(plain));
    EXPECT_EQ(times_of(sealed), times_of(plain));
  }
}

TEST(SealedDevice, RunsWithTheHalfActivationsOfAGpu) {
  TranscribeOptions options = brief_options(Mode::batched);
  options.max_window_tokens = 4;
  const Transcript half =
      transcribe_on(Device(std::make_shared<SealedBackend>(false)), ops::Precision::f16, options);
  const Transcript full = transcribe_on(cpu(), ops::Precision::f32, options);
  ASSERT_FALSE(full.segments.empty());
  ASSERT_EQ(tokens_of(half), tokens_of(full));
  EXPECT_NEAR(half.segments[0].avg_logprob, full.segments[0].avg_logprob, 0.05);
}

/// Checks that the steps, which end with `last`, issue the same calls and none of `absent`, with
/// one download after each `round` of them. Returns their number.
size_t count_uniform_steps(const std::string& log, const calls::Call& last, const char* absent,
                           size_t round = 1) {
  const char letter = SealedBackend::letter_of(last.index());
  std::vector<std::string> steps;
  for (size_t from = log.find(letter), to = 0;
       (to = log.find(letter, from + 1)) != std::string::npos; from = to) {
    std::string& step = steps.emplace_back(log.substr(from + 1, to - from));
    EXPECT_EQ(std::erase(step, SealedBackend::kDownload), steps.size() % round == 0 ? 1U : 0U);
    EXPECT_EQ(step, steps[0]);
  }
  EXPECT_EQ(steps.at(0).find_first_of(absent), std::string::npos) << steps[0];
  return steps.size();
}

void expect_uniform_steps(TranscribeOptions options, const char* absent) {
  const auto backend = std::make_shared<SealedBackend>(true);
  options.beam_size = 2;
  options.without_timestamps = true;
  options.word_timestamps = false;
  transcribe_on(Device(backend), ops::Precision::int8, options);

  const Tensor none;
  EXPECT_EQ(
      count_uniform_steps(backend->log, calls::AdvanceSearch{none, none, {}, none, none}, absent),
      11U);
}

TEST(SealedDevice, StepsIssueTheSameCallsAndOneDownload) {
  expect_uniform_steps(brief_options(Mode::sequential), "#$+.");
}

TEST(SealedDevice, TheRepetitionRulesAddNoDownloadAndNoAllocation) {
  TranscribeOptions options = brief_options(Mode::sequential);
  options.repetition_penalty = 1.5;
  options.no_repeat_ngram_size = 2;
  expect_uniform_steps(options, "$+.");
}

TEST(SealedDevice, RunsParakeetWithOneDownloadInARound) {
  const RandomParakeet network;
  const auto backend = std::make_shared<SealedBackend>(false);
  const Transcript transcript =
      Transcriber(Model::load(network.folder.path(), Device(backend), ops::Precision::f32), 2)
          .transcribe(network.waveform(), unreviewed_options());
  EXPECT_EQ(tokens_of(transcript), network.record["tokens"].get<std::vector<int32_t>>());
  const Tensor none;
  EXPECT_GT(
      count_uniform_steps(backend->log, calls::AdvanceTransducer{none, none, {}, none}, "#$+.", 16),
      tokens_of(transcript).size());
}

}  // namespace
}  // namespace melisma::test
