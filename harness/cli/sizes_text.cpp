#include "harness/cli/sizes_text.h"

#include "harness/cli/table.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/sizes/files/size_file.h"
#include "impl/core/dims.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int64_t kLongestBar = 40;

/// "12,345".
std::string with_thousands(const Json& number) {
  std::string digits = dump(number);
  for (size_t group = digits.size(); group > 3;) digits.insert(group -= 3, ",");
  return digits;
}

std::string percentile_table(const Json& summary) {
  std::vector<std::string> names{"min"};
  std::vector<std::string> sizes{with_thousands(summary["min"])};
  for (const auto& percentile : summary["percentiles"].items()) {
    names.push_back(percentile.key() == "50" ? "median" : percentile.key() + '%');
    sizes.push_back(with_thousands(percentile.value()));
  }
  names.emplace_back("max");
  sizes.push_back(with_thousands(summary["max"]));
  Table table(names, std::string(names.size(), 'r'));
  table.add(sizes);
  return table.text();
}

std::string histogram_table(const Json& summary) {
  int64_t fullest = 1;
  for (const Json& bin : summary["histogram"])
    fullest = std::max(fullest, bin["count"].get<int64_t>());
  Table table({"from", "to", "items", ""}, "rrrl");
  for (const Json& bin : summary["histogram"]) {
    // Rounded up, so that a rare size still shows.
    const int64_t bar = ceil_div(bin["count"].get<int64_t>() * kLongestBar, fullest);
    table.add({with_thousands(bin["from"]), with_thousands(bin["to"]), with_thousands(bin["count"]),
               std::string(static_cast<size_t>(bar), '#')});
  }
  return table.text();
}

std::string fill_table(const Json& summary) {
  Table table(
      {"batch", "linear, random", "linear, sorted", "quadratic, random", "quadratic, sorted"},
      "rrrrr");
  for (const Json& entry : summary["fill"]) {
    std::vector<std::string> row{with_thousands(entry["batch"])};
    for (const char* work : {"linear", "quadratic"}) {
      for (const char* order : {"random", "sorted"})
        row.push_back(fmt::format("{:.1f}%", 100 * entry[order][work].get<double>()));
    }
    table.add(row);
  }
  return table.text();
}

}  // namespace

std::string sizes_text(const Json& summary) {
  const bool images = summary["unit"] == "pixels";
  return fmt::format(
      "{}: {} {}{}, {} {} in all, {} on average\n\n{}\n{}\n"
      "Fill is the share of a padded batch's work that is real, over an epoch in random order or\n"
      "sorted by size. Most ops are linear in an item's size; attention is quadratic.\n\n{}",
      printable_name(string_of(summary["sizes"])), with_thousands(summary["count"]),
      images ? "image" : "item", summary["count"] == 1 ? "" : "s", with_thousands(summary["total"]),
      string_of(summary["unit"]),
      summary["mean"] < 1000 ? format_number(summary["mean"])
                             : with_thousands(std::llround(summary["mean"].get<double>())),
      percentile_table(summary), histogram_table(summary), fill_table(summary));
}

}  // namespace jagbench
