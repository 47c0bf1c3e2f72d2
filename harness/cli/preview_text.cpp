#include "harness/cli/preview_text.h"

#include "harness/cli/axis_labels.h"
#include "harness/cli/table.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/results/machine.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

struct PreviewTotals {
  double seconds = 0;
  size_t unmeasured = 0;
  std::optional<int64_t> peak_bytes;

  explicit PreviewTotals(const std::vector<Json>& cells) {
    for (const Json& cell : cells) {
      seconds += cell["estimated_seconds"].get<double>();
      if (!string_of(cell["reason"]).empty()) {
        ++unmeasured;
      } else if (!cell["peak_bytes"].is_null()) {
        peak_bytes = std::max(peak_bytes.value_or(0), cell["peak_bytes"].get<int64_t>());
      }
    }
  }
};

std::string totals_text(const std::vector<Json>& cells) {
  const PreviewTotals totals(cells);
  std::string text = fmt::format("{} cell{}", cells.size(), cells.size() > 1 ? "s" : "");
  if (totals.unmeasured > 0)
    text += fmt::format(", of which {} would not be measured", totals.unmeasured);
  text += fmt::format(": roughly {}.", format_wait(totals.seconds));
  if (totals.peak_bytes) {
    text += fmt::format(" The largest needs {}, and {} is free here.",
                        format_bytes(static_cast<double>(*totals.peak_bytes)),
                        format_bytes(static_cast<double>(free_memory_bytes())));
  }
  return text + '\n';
}

}  // namespace

Json preview_json(std::vector<Json> cells) {
  const PreviewTotals totals(cells);
  return {{"estimated_seconds", totals.seconds},
          {"peak_bytes", or_null(totals.peak_bytes)},
          {"cells", std::move(cells)}};
}

std::string preview_text(std::vector<Json> cells) {
  keep_varying_params(cells);
  const std::vector<std::string> axes = varying(cells, further_axes());
  std::vector<std::string> header{"op", "sizes", "backend", "fill"};
  header.insert(header.end(), axes.begin(), axes.end());
  header.insert(header.end(), {"time", "peak"});
  Table table(header, "lll" + std::string(header.size() - 3, 'r'));
  for (const Json& cell : cells) {
    std::vector<std::string> row{plain(cell["op"]), plain(cell["sizes"]), plain(cell["backend"]),
                                 fill_text(cell)};
    for (const std::string& axis : axes) row.push_back(plain(cell[axis]));
    if (const std::string& reason = string_of(cell["reason"]); !reason.empty()) {
      row.push_back("not measured: " + reason);
    } else {
      row.push_back(format_duration(cell["estimated_seconds"].get<double>() * 1e9));
      row.push_back(cell["peak_bytes"].is_null() ? plain(Json())
                                                 : format_bytes(cell["peak_bytes"]));
    }
    table.add(std::move(row));
  }
  return table.text() + '\n' + totals_text(cells);
}

}  // namespace jagbench
