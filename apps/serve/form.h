// multipart/form-data. libmicrohttpd's own reader takes only quoted names and only a boundary that
// ends its header, though clients may write both otherwise.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace melisma::serve {

inline constexpr const char* kReferencesField = "known_speaker_references";

struct FormField {
  std::string name;  ///< Without a `[]` at its end.
  std::string value;

  bool operator==(const FormField&) const = default;
};

/// All of a form but the contents of its part named `file`, and of the references.
struct Form {
  std::vector<FormField> fields;
  /// None if there is no such part; empty if that has no filename.
  std::optional<std::string> filename;
  std::vector<size_t> reference_sizes = {};

  bool operator==(const Form&) const = default;
};

/// Of a Content-Type header. Throws ApiError unless that is a form's.
std::string form_boundary(std::string_view content_type);

/// Reads a body as it arrives, in bounded memory. Where it is divided makes no difference.
class FormReader {
 public:
  /// Of all the values but the file. The model sees only the last 223 tokens of a prompt anyway.
  static constexpr size_t kMaxTextBytes = 64 << 10;

  /// Of all the references: four of 10 s in any usual format.
  static constexpr size_t kMaxReferenceBytes = 16 << 20;

  /// Is given the file's contents, piece by piece.
  using FileSink = std::function<void(std::string_view)>;

  FormReader(const std::string& boundary, FileSink sink, FileSink reference_sink);

  /// Throws ApiError if the body is malformed.
  void read(std::string_view bytes);
  /// Throws ApiError if it is cut off.
  Form finish();

 private:
  enum class Stage { preamble, boundary, headers, text, file, reference, epilogue };

  /// Consumes the start of `rest`; false if it needs more bytes to go on.
  bool advance(std::string_view& rest);
  /// Bytes between two boundaries.
  void take(std::string_view bytes);
  void begin_value(std::string_view headers);

  const std::string delimiter_;
  const FileSink sink_;
  const FileSink reference_sink_;
  Stage stage_ = Stage::preamble;
  std::string pending_;  // May be the start of a delimiter.
  std::string headers_;  // From the end of the boundary.
  size_t text_bytes_ = 0;
  size_t reference_bytes_ = 0;
  Form form_;
};

}  // namespace melisma::serve
