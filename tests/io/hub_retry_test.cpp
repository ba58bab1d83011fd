// A hub that is busy, or that refuses the token.
#include "io/hub/retry.h"
#include "io/mock_hub.h"
#include "property.h"

namespace melisma::test {
namespace {

using std::chrono::seconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Answer = std::optional<std::string>;

constexpr const char* kAtOnce = "Retry-After: 0\r\n";
constexpr std::time_t kNow = 1'445'412'480;  // Wed, 21 Oct 2015 07:28:00 GMT

TEST(HubWait, DoublesUpToEightSeconds) {
  const std::array expected = {1, 2, 4, 8, 8};
  for (int i = 0; i < hub::kMaxRetries; ++i) EXPECT_EQ(hub::backoff(i).count(), expected.at(i));
}

TEST(HubWait, IsWhatTheHeadersAsk) {
  EXPECT_EQ(hub::asked_wait("120", "", kNow), seconds(120));
  EXPECT_EQ(hub::asked_wait("Wed, 21 Oct 2015 07:28:30 GMT", "", kNow), seconds(30));
  EXPECT_EQ(hub::asked_wait("Wed, 21 Oct 2015 07:00:00 GMT", "", kNow), seconds(0));
  EXPECT_EQ(hub::asked_wait("", R"("resolvers";r=0;t=55)", kNow), seconds(56));
  EXPECT_EQ(hub::asked_wait("", R"("api"; r=0; t=7, "other";r=9;t=1)", kNow), seconds(8));
  EXPECT_EQ(hub::asked_wait("", R"("resolvers";r=10;t=55)", kNow), std::nullopt);
  for (const char* nonsense : {"", "-1", "soon", "1e9", "99999999999999999999999"}) {
    EXPECT_EQ(hub::asked_wait(nonsense, std::string(";r=0;t=") + nonsense, kNow), std::nullopt);
  }
}

TEST(HubWait, ReadsAnyCountAndIsNeverNegative) {
  check_property([](uint32_t count, const std::string& text) {
    RC_ASSERT(hub::asked_wait(std::to_string(count), text, kNow).value().count() == count);
    RC_ASSERT(hub::asked_wait(text, ";r=0;t=" + text, kNow).value_or(seconds(0)).count() >= 0);
  });
}

class BusyHub : public Hub {
 protected:
  std::vector<std::string> warnings_;
  HubOptions options_ = {.on_progress = {},
                         .cache_dir = {},
                         .on_warning = [this](const auto& text) { warnings_.push_back(text); }};
  std::atomic<size_t> count_ = 0;
};

TEST_F(BusyHub, EveryRequestIsTriedAgain) {
  interfere_ = [&](const Request& request) -> Answer {
    constexpr std::array kStatuses = {408, 429, 500, 503, 524};
    const bool is_redirect = request.method == "GET" && request.path.ends_with(kWeights);
    if (is_redirect) return {};
    const size_t turn = count_++ % (kStatuses.size() + 1);
    if (turn == kStatuses.size()) return {};
    return http_head(kStatuses[turn], kAtOnce, 4) + (request.method == "GET" ? "busy" : "");
  };
  EXPECT_TRUE(read_file(fetch_model("tiny", options_) / kWeights) == weights());
  EXPECT_EQ(store_.take_requests().size(), 6);
  EXPECT_THAT(warnings_.at(1), HasSubstr("config.json: HTTP status 429; trying again in 0 s"));
}

TEST_F(BusyHub, GivesUpAfterFiveRetriesAndAtOnceOnWhatWillNotPass) {
  for (const auto& [reply, requests, cause] :
       {std::tuple{http_head(502, kAtOnce), 6, "HTTP status 502"},
        {http_head(400, kAtOnce), 1, "HTTP status 400"},
        {http_head(429, "Retry-After: 3600\r\n"), 1, "HTTP status 429; try again in 3600 s"}}) {
    refusal_ = reply;
    EXPECT_THAT(error_of("tiny", ErrorKind::network), HasSubstr(cause));
    EXPECT_EQ(hub_.take_requests().size(), requests);
  }
}

TEST_F(BusyHub, AWaitCanBeCancelled) {
  std::atomic<bool> cancel = false;
  options_.cancel = &cancel;
  options_.on_warning = [&](const std::string& text) {
    warnings_.push_back(text);
    cancel = true;
  };
  for (const std::string& reply : {http_head(429, "RateLimit: \"api\";r=0;t=299\r\n"), {}}) {
    cancel = false;
    interfere_ = [=](const Request&) { return reply; };  // The empty one hangs up.
    error_from(ErrorKind::cancelled, [&] { fetch_model("tiny", options_); });
  }
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("again in 300 s"), HasSubstr("again in 1 s")));
}

TEST_F(BusyHub, AStaleTokenIsDroppedAfterOneRefusal) {
  set("HF_TOKEN", "stale");
  interfere_ = [&](const Request& request) -> Answer {
    if (request.header("Authorization").empty()) return {};
    ++count_;
    return http_head(401);
  };
  EXPECT_EQ(fetch_model("tiny", options_), snapshot_);
  EXPECT_EQ(count_, 1);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("refuses the token")));
  refusal_ = http_head(401);
  EXPECT_THAT(error_of("a/private", ErrorKind::model), HasSubstr("the present token was refused"));
}

TEST_F(BusyHub, AGoodTokenIsNotBlamedForAGate) {
  set("HF_TOKEN", "good");
  refusal_ = http_head(403, "X-Error-Code: GatedRepo\r\n");
  error_from(ErrorKind::model, [&] { fetch_model("a/gated", options_); });
  EXPECT_THAT(warnings_, IsEmpty());
}

}  // namespace
}  // namespace melisma::test
