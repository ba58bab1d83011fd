// The check at first use and the choice of `auto`, on stand-in GPUs with faults planted in them.
#include <gmock/gmock.h>

#include "backends/devices.h"
#include "check/intercepted_cpu.h"

namespace melisma {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Handler = check::InterceptedCpu::Handler;

void faithful(const calls::Call& call, Backend& cpu) { cpu.run(call); }

template <class Call>
void skips(const calls::Call& call, Backend& cpu) {
  if (!std::holds_alternative<Call>(call)) cpu.run(call);
}

void forgets_key_bias(const calls::Call& call, Backend& cpu) {
  const auto* attention = std::get_if<calls::Attention>(&call);
  if (attention == nullptr) return cpu.run(call);
  ops::AttentionOptions options = attention->options;
  options.key_bias = {};
  cpu.run(calls::Attention{attention->q, attention->k, attention->v, attention->out, options});
}

void cannot_launch(const calls::Call& /*call*/, Backend& /*cpu*/) {
  throw Error(ErrorKind::device, "cannot launch");
}

/// Its fast path "flash" takes attention, "product" takes linear, and "idle" takes nothing.
class StandIn final : public check::InterceptedCpu {
 public:
  StandIn(const std::string& name, const Handler& portable, Handler flash, bool has_idle = false)
      : InterceptedCpu({name, "a stand-in"}, false, portable), flash_(std::move(flash)) {
    if (has_idle) paths_.push_back({"idle"});
  }

  void run(const calls::Call& call) override {
    if (paths_[0].enabled && std::holds_alternative<calls::Attention>(call)) {
      ++paths_[0].uses;
      return flash_(call, *cpu_);
    }
    if (paths_[1].enabled && std::holds_alternative<calls::Linear>(call)) ++paths_[1].uses;
    InterceptedCpu::run(call);
  }
  BackendTraits traits() const override { return {.fastest_precision = precision_}; }
  void prefer(ops::Precision precision) override { precision_ = precision; }
  std::vector<FastPathState> fast_paths() const override { return paths_; }
  void enable_fast_path(std::string_view name, bool enabled) override {
    std::ranges::find(paths_, name, &FastPathState::name)->enabled = enabled;
  }

 private:
  Handler flash_;
  ops::Precision precision_ = ops::Precision::f16;
  std::vector<FastPathState> paths_ = {{"flash"}, {"product"}};
  std::shared_ptr<Backend> cpu_ = cpu::make_backend({.threads = 1});
};

/// An interface with a device for each of the portable kernels given.
GpuApi api(std::string_view name, const std::vector<Handler>& portable,
           const Handler& flash = faithful, bool has_idle = false) {
  return {name, [=] { return std::vector<DeviceInfo>(portable.size()); },
          [=](int index) {
            return std::make_shared<StandIn>(std::string(name) + ":" + std::to_string(index),
                                             portable[index], flash, has_idle);
          }};
}

class FirstUse : public testing::Test {
 protected:
  Device open(const std::vector<GpuApi>& apis, std::string_view name) {
    return open_device(
        apis, name, {.on_warning = [&](const std::string& line) { warnings.push_back(line); }},
        [&](const Device& device, ops::Precision precision) {
          return precision == ops::Precision::int8 && int8_speeds.contains(device.info().name)
                     ? int8_speeds[device.info().name]
                     : 10;
        });
  }

  std::string refusal_of(const GpuApi& faulty) {
    try {
      open({faulty}, faulty.name);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::device);
      return error.what();
    }
    return "no error";
  }

  static std::vector<std::string> paths_on(const Device& device) {
    std::vector<std::string> names;
    for (const FastPathState& path : device.backend().fast_paths()) {
      if (path.enabled) names.push_back(path.name);
    }
    return names;
  }

  std::vector<std::string> warnings;
  std::map<std::string, double> int8_speeds = {{"cpu", 1}};  // Any other speed is 10.
};

TEST_F(FirstUse, PassesASoundDeviceAndLeavesNoTrace) {
  const Device device = open({api("a", {faithful})}, "a");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_THAT(paths_on(device), ElementsAre("flash", "product"));
  EXPECT_EQ(device.transfers().uploads + device.transfers().downloads, 0);
}

TEST_F(FirstUse, RefusesADeviceOnWhichAnyKernelOfAModelDoesNothing) {
  using namespace calls;
  int index = 0;
  for (const Handler faulty : {skips<Copy>,
                               skips<Fill>,
                               skips<Sum>,
                               skips<Unary>,
                               skips<Binary>,
                               skips<LayerNorm>,
                               skips<Softmax>,
                               skips<StandardizeColumns>,
                               skips<MedianFilter>,
                               skips<Embedding>,
                               skips<ScatterRows>,
                               skips<Linear>,
                               skips<PackedEmbedding>,
                               skips<PackedConv>,
                               skips<DepthwiseConv>,
                               skips<Attention>,
                               skips<RelativeAttention>,
                               skips<LstmStep>,
                               skips<Lstm>,
                               skips<Spectrogram>,
                               skips<MelFilterBank>,
                               skips<ToDecibels>,
                               skips<CachedAttention>,
                               skips<StoreMemory>,
                               skips<MemoryAttention>,
                               skips<MemoryScores>,
                               skips<LogitRules>,
                               skips<TopK>,
                               skips<Sample>,
                               skips<AdvanceSearch>,
                               skips<AdvanceTransducer>}) {
    SCOPED_TRACE(index++);
    EXPECT_THAT(refusal_of(api("a", {faulty})), HasSubstr("a:0 failed its check in"));
  }
}

TEST_F(FirstUse, NamesTheFamilyAndTheCause) {
  EXPECT_THAT(refusal_of(api("a", {forgets_key_bias})),
              AllOf(HasSubstr("in attention"), HasSubstr("where the CPU gives")));
  EXPECT_THAT(refusal_of(api("a", {cannot_launch})), HasSubstr("cannot launch"));
}

TEST_F(FirstUse, SwitchesOffOnlyTheFastPathThatIsWrongOrFails) {
  for (const Handler flash : {forgets_key_bias, cannot_launch}) {
    warnings.clear();
    EXPECT_THAT(paths_on(open({api("a", {faithful}, flash)}, "a")), ElementsAre("product"));
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("a:0: the fast path 'flash' is switched off")));
  }
}

TEST_F(FirstUse, DoesNotTrustAFastPathThatItCannotReach) {
  EXPECT_THAT(paths_on(open({api("a", {faithful}, faithful, true)}, "a")),
              ElementsAre("flash", "product"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("'idle'")));
}

TEST_F(FirstUse, AutoTakesTheFirstDeviceThatPasses) {
  EXPECT_EQ(open({api("a", {faithful}), api("b", {faithful})}, "auto").info().name, "a:0");
  EXPECT_THAT(warnings, IsEmpty());
  const GpuApi faulty = api("a", {forgets_key_bias});
  EXPECT_EQ(open({faulty, api("b", {cannot_launch, faithful})}, "auto").info().name, "b:1");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("passing over a:0"), HasSubstr("passing over b:0")));
  EXPECT_EQ(open({faulty}, "auto").info().name, "cpu");
}

TEST_F(FirstUse, AutoTakesNoGpuOrPrecisionThatIsSlower) {
  const auto choice = [&] {
    const Device device = open({api("a", {faithful, faithful})}, "auto");
    return std::pair(device.info().name, device.backend().traits().fastest_precision);
  };
  using Choice = decltype(choice());
  int8_speeds = {{"cpu", 1}, {"a:0", 11}};
  EXPECT_EQ(choice(), Choice("a:0", ops::Precision::f16));
  int8_speeds = {{"cpu", 12}, {"a:1", 20}};
  EXPECT_EQ(choice(), Choice("a:1", ops::Precision::int8));
  int8_speeds = {{"cpu", 12}};
  EXPECT_EQ(choice(), Choice("cpu", ops::Precision::int8));
}

TEST_F(FirstUse, AutoSaysWhyADriverThatIsThereCannotStart) {
  GpuApi broken = api("a", {faithful});
  broken.devices = []() -> std::vector<DeviceInfo> {
    throw Error(ErrorKind::device, "a mismatch");
  };
  EXPECT_EQ(open({broken}, "auto").info().name, "cpu");
  EXPECT_THAT(warnings, ElementsAre("a mismatch"));
}

TEST_F(FirstUse, AutoIsSilentAboutAbsentDriversAndTakesOnlyRealGpus) {
  GpuApi absent = api("a", {faithful});
  absent.devices = []() -> std::vector<DeviceInfo> { throw NoDriver("no driver"); };
  GpuApi on_a_cpu = api("b", {faithful});
  on_a_cpu.count_gpus = [] { return 0; };
  EXPECT_EQ(open({absent, {"unbuilt"}, on_a_cpu}, "auto").info().name, "cpu");
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(open({on_a_cpu}, "b").info().name, "b:0");
}

}  // namespace
}  // namespace melisma
