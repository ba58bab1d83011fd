// multipart/form-data. libmicrohttpd's own reader takes only quoted names and only a boundary that
// ends its header, though clients may write both otherwise; it would also copy the upload.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace melisma::serve {

struct FormPart {
  std::string name;
  std::string filename;    ///< Empty if there is none.
  std::string_view value;  ///< Within the body.
};

/// Of a Content-Type header. Throws ApiError unless that is a form's.
std::string form_boundary(std::string_view content_type);

/// Throws ApiError if the body is malformed or cut off.
std::vector<FormPart> parse_form(std::string_view body, const std::string& boundary);

}  // namespace melisma::serve
