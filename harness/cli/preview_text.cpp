#include "harness/cli/preview_text.h"

#include "harness/cli/axis_labels.h"
#include "harness/cli/table.h"
#include "harness/model/machine.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

struct PreviewTotals {
  double seconds = 0;
  size_t unmeasured = 0;
  std::optional<int64_t> peak_bytes;

  explicit PreviewTotals(const std::vector<Preview>& previews) {
    for (const Preview& preview : previews) {
      seconds += preview.seconds;
      if (preview.cell.reason.empty()) peak_bytes = std::max(peak_bytes, preview.peak_bytes);
      unmeasured += preview.cell.reason.empty() ? 0 : 1;
    }
  }
};

std::string totals_text(const std::vector<Preview>& cells) {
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

Json preview_json(const std::vector<Preview>& previews) {
  const PreviewTotals totals(previews);
  Json cells = Json::array();
  for (const Preview& preview : previews) {
    Json& cell = cells.emplace_back(preview.cell);
    for (const char* key : {"size_quantiles", "host", "status"}) cell.erase(key);
    cell.update({{"estimated_seconds", preview.seconds}, {"peak_bytes", preview.peak_bytes}});
  }
  return {{"estimated_seconds", totals.seconds},
          {"peak_bytes", totals.peak_bytes},
          {"cells", std::move(cells)}};
}

std::string preview_text(const std::vector<Preview>& previews) {
  AxisLabels labels;
  for (const Preview& preview : previews) labels.add(preview.cell.axes);
  Names header{"op", "sizes", "backend", "fill"};
  for (const Axis* axis : labels.further()) header.push_back(axis->key);
  header.insert(header.end(), {"time", "peak"});
  Table table(header, "lll" + std::string(header.size() - 3, 'r'));
  for (const auto& [cell, seconds, peak_bytes] : previews) {
    Names row{cell.axes.op, cell.axes.sizes, cell.axes.backend, fill_text(cell)};
    for (const Axis* axis : labels.further()) row.push_back(plain(labels.value(cell.axes, *axis)));
    if (cell.reason.empty()) {
      row.push_back(format_duration(seconds * 1e9));
      row.push_back(peak_bytes ? format_bytes(static_cast<double>(*peak_bytes)) : "-");
    } else {
      row.push_back("not measured: " + cell.reason);
    }
    table.add(std::move(row));
  }
  return table.text() + '\n' + totals_text(previews);
}

}  // namespace jagbench
