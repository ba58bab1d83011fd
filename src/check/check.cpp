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
#define MELISMA_ADD_CASES(Name) add_cases(table, Of<calls::Name>());
  MELISMA_CALLS(MELISMA_ADD_CASES)
#undef MELISMA_ADD_CASES
  std::vector<Case> cases = std::move(table).cases();
  std::erase_if(cases, [&](const Case& entry) {
    return entry.size > options.largest || entry.name().find(options.filter) == std::string::npos;
  });
  std::ranges::stable_sort(cases, {}, &Case::op);
  return options.most_per_operator > 0 ? thinned(cases, options.most_per_operator) : cases;
}

void run_case(const Device& device, const Case& entry, CheckSummary& summary,
              std::ostream& report) {
  try {
    Trial trial(device, entry.name());
    entry.body(trial);
    ++summary.passed;
  } catch (const std::exception& exception) {
    summary.failed.push_back(entry.name());
    report << "FAILED " << entry.name() << "\n       " << exception.what() << std::endl;
  }
}

void report_counts(std::string_view subject, const CheckSummary& summary, std::ostream& report) {
  report << fmt::format("{:<20}{:>5} passed", subject, summary.passed);
  if (!summary.failed.empty()) report << ", " << summary.failed.size() << " FAILED";
  report << std::endl;
}

}  // namespace

CheckSummary check_device(const Device& device, const CheckOptions& options, std::ostream& report) {
  report << device.info().name << ": " << device.info().description << std::endl;
  if (const std::string handicap = device.backend().handicap(); !handicap.empty())
    report << "warning: " << handicap << std::endl;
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
  }
  for (const FastPathState& path : device.backend().fast_paths()) {
    const std::string state = path.enabled ? fmt::format("{:>5} uses", path.uses) : "  off";
    report << fmt::format("{:<20}{} (a fast path)", path.name, state) << std::endl;
  }
  report_counts("total", total, report);
  return total;
}

void Table::add(std::string_view op, std::string arguments, int64_t work,
                std::function<void(Trial&)> body) {
  constexpr int64_t kSmallWork = 40'000;
  constexpr int64_t kMediumWork = 8'000'000;
  const Size size = work <= kSmallWork    ? Size::small
                    : work <= kMediumWork ? Size::medium
                                          : Size::large;
  cases_.push_back({op, std::move(arguments), size, std::move(body)});
}

std::vector<Formats> row_formats() {
  std::vector<Formats> all;
  for (const DType x : kFloatingTypes) {
    for (const DType out : kFloatingTypes) all.push_back({{x}, {out}});
    all.push_back({.x = {x, Layout::padded}, .in_place = true});
  }
  all.push_back({.in_place = true});
  all.push_back({{DType::f32, Layout::padded}, {DType::f32, Layout::unaligned}});
  all.push_back({{DType::f16, Layout::unaligned}, {DType::f16, Layout::padded}});
  return all;
}

std::vector<int64_t> other_head_sizes() {
  std::vector<int64_t> sizes(ops::kHeadSizes.begin(), ops::kHeadSizes.end());
  std::erase(sizes, kUsualHead);
  return sizes;
}

std::string head_suffix(int64_t size) {
  return size == kUsualHead ? "" : fmt::format(", heads of {}", size);
}

std::string to_string(const Formats& formats) {
  return to_string(formats.x) + (formats.in_place ? " in place" : " to " + to_string(formats.out));
}

std::string_view name_of(ops::Precision precision) {
  constexpr std::array<std::string_view, 3> kNames = {"f32", "f16", "int8"};
  return kNames.at(static_cast<size_t>(precision));
}

}  // namespace melisma::check
