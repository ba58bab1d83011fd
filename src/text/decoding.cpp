#include "text/decoding.h"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include "core/fail.h"
#include "melisma/text.h"

namespace melisma {
namespace {

std::string likeliest_encoding(std::string_view bytes) {
  if (bytes.find('\0') == std::string_view::npos && replace_invalid_utf8(bytes) == bytes)
    return "UTF-8";
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<int32_t>(bytes.size()), &status);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
  return match != nullptr ? ucsdet_getName(match, &status) : "UTF-8";
}

}  // namespace

std::string decode_text(std::string_view bytes, const std::string& name,
                        const std::string& encoding, const WarningHandler& warn) {
  const std::string chosen = encoding.empty() ? likeliest_encoding(bytes) : encoding;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(chosen.c_str(), &status));
  if (U_FAILURE(status) && !encoding.empty())
    fail(ErrorKind::invalid_argument, "encoding: expected one such as windows-1252, got '{}'",
         chosen);
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                      &status);
  const icu::UnicodeString text(bytes.data(), static_cast<int32_t>(bytes.size()),
                                converter.getAlias(), status);
  if (U_FAILURE(status))
    fail(ErrorKind::text, "{}: is not text in {}; if it is text, name its encoding", name, chosen);
  if (text.indexOf(u'\0') >= 0)
    fail(ErrorKind::text, "{}: is not text: it holds a NUL character", name);
  if (encoding.empty() && !chosen.starts_with("UTF") && warn)
    warn(fmt::format(
        "{}: is not Unicode, and was read as {}; if letters are wrong, name its encoding", name,
        chosen));
  std::string decoded;
  return text.tempSubString(text.startsWith(u"\ufeff", 1) != 0 ? 1 : 0).toUTF8String(decoded);
}

}  // namespace melisma
