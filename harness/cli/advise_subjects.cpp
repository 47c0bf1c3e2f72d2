#include "harness/cli/advise_subjects.h"

#include <numeric>
#include <utility>

#include "harness/supervisor/results/run_folder.h"
#include "impl/core/random.h"

namespace jagbench {

void AdviceSubject::set_data(const SizeSource& source, BatchSizes sizes) {
  for (const std::string& note : source.notes()) fmt::print(stderr, "note: {}\n", note);
  const bool is_whole = source.kind() == "file" || !axes_.batch.items;
  const int64_t items = axes_.batch.items.value_or(sizes.count());
  if (items > sizes.count() && is_whole) {
    fmt::print(stderr, "note: there are only {} items, so one batch holds them all\n",
               sizes.count());
    axes_.batch = {sizes.count()};
  } else if (items > sizes.count()) {
    sizes = advise::Dataset(sizes, is_whole).typical(items);
  }
  if (!is_whole) {
    // A workload is stored from its smallest item up, which is not how anyone's data comes.
    std::vector<int64_t> order(static_cast<size_t>(sizes.count()));
    std::iota(order.begin(), order.end(), 0);
    Random(axes_.seed, "order").shuffle(order);
    sizes = sizes.picked(order);
  }
  dataset_.emplace(std::move(sizes), is_whole);
}

Overrides advice_flags(const Catalog& catalog, const Invocation& invocation) {
  Overrides flags = invocation.flags(catalog);
  if (!flags.has("sizes")) refuse("advise needs --sizes, a file or a workload");
  for (const Setting& setting : settings()) {
    if (setting.is_swept() && setting.name != "backend" && flags.has(setting.name) &&
        flags.grid.lists[setting.axis].size() > 1)
      refuse("advise takes one value of {}; sweep takes lists", setting.flag());
  }
  return flags;
}

void keep_advice(const std::string& folder, RunHeader header, const Json& advice,
                 const std::vector<Result>& results) {
  header.cells = results.size();
  // A sweep of the same spec has other cells, and must not add to these.
  header.plan = "advise " + header.plan;
  header.stored = header;
  header.stored["advice"] = advice;
  RunFolder(folder, header).append(results);
}

}  // namespace jagbench
