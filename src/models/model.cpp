#include "melisma/model.h"

#include <algorithm>
#include <array>

#include "core/backend.h"
#include "models/family.h"
#include "text/languages.h"

namespace melisma {

#define MELISMA_FAMILY(name) \
  namespace name {           \
  ModelFamily family();      \
  }
#include "models/families.inc"
#undef MELISMA_FAMILY

std::span<const ModelFamily> model_families() {
#define MELISMA_FAMILY(name) name::family(),
  static const std::array kFamilies = {
#include "models/families.inc"
  };
#undef MELISMA_FAMILY
  return kFamilies;
}

const ModelFamily& family_of(const std::filesystem::path& path) {
  const std::span families = model_families();
  return *std::find_if(families.begin(), families.end() - 1,
                       [&](const ModelFamily& each) { return each.claims(path); });
}

Model Model::load(const std::filesystem::path& path, const Device& device,
                  std::optional<ops::Precision> precision) {
  const BackendTraits traits = device.backend().traits();
  Recogniser::Source source{path, device, precision.value_or(traits.fastest_precision)};
  std::optional<nn::PackedCache> cache;
  // Other precisions would save no bytes.
  if (traits.is_host && source.precision == ops::Precision::int8)
    source.cache = &cache.emplace(nn::PackedCache::usual_folder(), path, device);
  Model model(family_of(path).load(source));
  if (cache) cache->save();
  return model;
}

const Device& Model::device() const { return recogniser_->source().device; }
ops::Precision Model::precision() const { return recogniser_->source().precision; }
bool Model::is_multilingual() const { return recogniser_->abilities().languages.size() > 1; }
bool Model::takes_prompt() const { return recogniser_->abilities().prompt_tokens > 0; }
bool Model::takes_temperature() const { return recogniser_->abilities().searches; }

std::vector<std::string> Model::languages() const {
  std::vector<std::string> codes;
  for (const int index : recogniser_->abilities().languages)
    codes.emplace_back(kLanguages.at(index).code);
  return codes;
}

std::optional<std::string> Model::default_language() const {
  const std::optional<int> language = recogniser_->abilities().default_language;
  if (!language) return {};
  return std::string(kLanguages.at(*language).code);
}

std::string Model::token_bytes(int32_t token) const {
  const Vocabulary& vocabulary = recogniser_->vocabulary();
  return token >= 0 && token < vocabulary.text_tokens() ? vocabulary.bytes_of(token) : "";
}

}  // namespace melisma
