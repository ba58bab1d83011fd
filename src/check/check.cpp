#include "check/check.h"

#include <algorithm>
#include <ostream>

#include "check/cases.h"
#include "core/backend.h"

namespace melisma::check {
namespace {

/// Keeps the middle one of each of `most` equal runs of an operator's cases, which are adjacent.
std::vector<Case> thinned(const std::vector<Case>& cases, int64_t most) {
  std::vector<Case> kept;
  for (auto first = cases.begin(); first != cases.end();) {
    const int64_t count = std::ranges::count(cases, first->op, &Case::op);
    const int64_t runs = std::min(most, count);
    for (int64_t run = 0; run < runs; ++run)
      kept.push_back(first[(2 * run + 1) * count / (2 * runs)]);
    first += count;
  }
  return kept;
}

std::vector<Case> chosen_cases(const CheckOptions& options) {
  Table table;
  add_elementwise_cases(table);
  add_axis_cases(table);
  add_index_cases(table);
  add_matmul_cases(table);
  add_linear_cases(table);
  add_convolution_cases(table);
  add_audio_cases(table);
  add_attention_cases(table);
  add_decoder_attention_cases(table);
  add_lstm_cases(table);
  add_logit_cases(table);
  add_search_cases(table);
  std::vector<Case> cases = std::move(table).cases();
  std::erase_if(cases, [&](const Case& entry) {
    return entry.size > options.largest || entry.name().find(options.filter) == std::string::npos;
  });
  std::ranges::stable_sort(cases, {}, &Case::op);
  return options.most_per_operator > 0 ? thinned(cases, options.most_per_operator) : cases;
}

bool lacks_kernel(const Device& device, const std::exception& exception) {
  const auto* error = dynamic_cast<const Error*>(&exception);
  return error != nullptr && error->kind() == ErrorKind::device &&
         std::string_view(error->what()).find("no kernel for") != std::string_view::npos &&
         !device.backend().traits().is_host;
}

void run_case(const Device& device, const Case& entry, CheckSummary& summary,
              std::ostream& report) {
  try {
    Trial trial(device, entry.name());
    entry.body(trial);
    ++summary.passed;
  } catch (const std::exception& exception) {
    if (lacks_kernel(device, exception)) {
      summary.skipped.push_back(entry.name());
    } else {
      summary.failed.push_back(entry.name());
      report << "FAILED " << entry.name() << "\n       " << exception.what() << std::endl;
    }
  }
}

void report_counts(std::string_view subject, const CheckSummary& summary, std::ostream& report) {
  report << fmt::format("{:<20}{:>5} passed", subject, summary.passed);
  if (!summary.failed.empty()) report << ", " << summary.failed.size() << " FAILED";
  if (!summary.skipped.empty()) report << ", " << summary.skipped.size() << " skipped: no kernel";
  report << std::endl;
}

}  // namespace

CheckSummary check_device(const Device& device, const CheckOptions& options, std::ostream& report) {
  report << device.info().name << ": " << device.info().description << std::endl;
  const std::vector<Case> cases = chosen_cases(options);
  CheckSummary total;
  for (auto entry = cases.begin(); entry != cases.end();) {
    const std::string_view op = entry->op;
    CheckSummary summary;
    for (; entry != cases.end() && entry->op == op; ++entry) {
      run_case(device, *entry, summary, report);
    }
    report_counts(op, summary, report);
    total.passed += summary.passed;
    total.failed.insert(total.failed.end(), summary.failed.begin(), summary.failed.end());
    total.skipped.insert(total.skipped.end(), summary.skipped.begin(), summary.skipped.end());
  }
  for (const FastPathState& path : device.backend().fast_paths()) {
    const std::string state = path.enabled ? fmt::format("{:>5} uses", path.uses) : "  off";
    report << fmt::format("{:<20}{} (a fast path)", path.name, state) << std::endl;
  }
  report_counts("total", total, report);
  return total;
}

}  // namespace melisma::check
