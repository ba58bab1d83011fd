#include "io/hub/names.h"

#include <algorithm>
#include <array>
#include <utility>

#include "melisma/hub.h"

namespace melisma::hub {
namespace {

constexpr std::pair<std::string_view, std::string_view> kShortNames[] = {
    {"tiny", "openai/whisper-tiny"},
    {"tiny.en", "openai/whisper-tiny.en"},
    {"base", "openai/whisper-base"},
    {"base.en", "openai/whisper-base.en"},
    {"small", "openai/whisper-small"},
    {"small.en", "openai/whisper-small.en"},
    {"medium", "openai/whisper-medium"},
    {"medium.en", "openai/whisper-medium.en"},
    {"large-v1", "openai/whisper-large"},
    {"large-v2", "openai/whisper-large-v2"},
    {"large-v3", "openai/whisper-large-v3"},
    {"large", "openai/whisper-large-v3"},
    {"large-v3-turbo", "openai/whisper-large-v3-turbo"},
    {"turbo", "openai/whisper-large-v3-turbo"},
    {"distil-small.en", "distil-whisper/distil-small.en"},
    {"distil-medium.en", "distil-whisper/distil-medium.en"},
    {"distil-large-v2", "distil-whisper/distil-large-v2"},
    {"distil-large-v3", "distil-whisper/distil-large-v3"},
    {"distil-large-v3.5", "distil-whisper/distil-large-v3.5"},
};

/// Those who publish unchanged models in CTranslate2's format. Anyone else's may be a fine-tune.
constexpr std::array<std::string_view, 6> kConverters = {
    "Systran", "guillaumekln", "rhasspy", "mobiuslabsgmbh", "deepdml", "distil-whisper"};

constexpr size_t kMaxNameLength = 128;
constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

}  // namespace

std::optional<std::string> repository_of(std::string_view short_name) {
  for (const auto& [name, repository] : kShortNames) {
    if (name == short_name) return std::string(repository);
  }
  return {};
}

std::optional<std::string> original_of(std::string_view repository) {
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos ||
      std::ranges::count(kConverters, repository.substr(0, slash)) == 0) {
    return {};
  }
  std::string name(repository.substr(slash + 1));
  for (const std::string_view mark : {"faster-", "whisper-", "-int8", "-ct2"}) {
    if (const size_t at = name.find(mark); at != std::string::npos) name.erase(at, mark.size());
  }
  return repository_of(name);
}

std::string list_short_names() {
  std::string list;
  for (const auto& [name, repository] : kShortNames) list.append(list.empty() ? "" : ", ") += name;
  return list;
}

bool is_safe_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNameLength && !name.starts_with('.') &&
         name.find_first_not_of(kNameCharacters) == std::string_view::npos;
}

bool is_repository(std::string_view name) {
  const size_t slash = name.find('/');
  // The cache spells the slash as "--".
  return slash != std::string_view::npos && name.find("--") == std::string_view::npos &&
         is_safe_name(name.substr(0, slash)) && is_safe_name(name.substr(slash + 1));
}

bool is_hex(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace melisma::hub

std::vector<std::string> melisma::model_names() {
  std::vector<std::string> names;
  for (const auto& [name, repository] : hub::kShortNames) names.emplace_back(name);
  return names;
}
