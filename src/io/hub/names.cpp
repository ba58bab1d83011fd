#include "io/hub/names.h"

#include "melisma/hub.h"
#include "models/family.h"

namespace melisma::hub {
namespace {

constexpr size_t kMaxNameLength = 128;
constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

std::optional<std::string> repository_in(const ModelFamily& family, std::string_view short_name) {
  for (const auto& [name, repository] : family.short_names) {
    if (name == short_name) return std::string(repository);
  }
  return {};
}

}  // namespace

std::optional<std::string> repository_of(std::string_view short_name) {
  for (const ModelFamily& family : model_families()) {
    if (auto repository = repository_in(family, short_name)) return repository;
  }
  return {};
}

std::optional<std::string> original_of(std::string_view repository) {
  for (const ModelFamily& family : model_families()) {
    if (!family.original_of) continue;
    if (auto original = repository_in(family, family.original_of(repository))) return original;
  }
  return {};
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
  for (const ModelFamily& family : model_families()) {
    for (const ShortName& each : family.short_names) names.emplace_back(each.name);
  }
  return names;
}
