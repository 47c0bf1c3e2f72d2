#include <bit>
#include <string>
#include "harness/cli/commands.h"
#include "harness/cli/table.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/overrides.h"
#include "harness/supervisor/sizes/size_file.h"
#include "harness/supervisor/sizes/summary.h"
#include "impl/core/dims.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int64_t kLongestBar = 40;
constexpr int64_t kUsualBatch = 64;

/// "12,345".
std::string with_thousands(const Json& number) {
  std::string digits = dump(number);
  for (size_t group = digits.size(); group > 3;) digits.insert(group -= 3, ",");
  return digits;
}

bool has_pairs(const Json& summary) { return summary.contains("keys"); }

std::string percentile_table(const Json& summary) {
  const auto row_of = [](const Json& spread, Names row) {
    row.push_back(with_thousands(spread["min"]));
    for (const Json& size : spread["percentiles"]) row.push_back(with_thousands(size));
    row.push_back(with_thousands(spread["max"]));
    return row;
  };
  Names names = has_pairs(summary) ? Names{"", "total", "min"} : Names{"min"};
  for (const auto& percentile : summary["percentiles"].items())
    names.push_back(percentile.key() == "50" ? "median" : percentile.key() + '%');
  names.emplace_back("max");
  Table table(names, std::string(names.size(), 'r'));
  if (has_pairs(summary)) {
    for (const char* side : {"queries", "keys"})
      table.add(row_of(summary[side], {side, with_thousands(summary[side]["total"])}));
    table.add(row_of(summary, {"pairs", with_thousands(summary["total"])}));
  } else {
    table.add(row_of(summary, {}));
  }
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
  // No op's work goes with the square of the pairs.
  const Names works = has_pairs(summary) ? Names{"linear"} : Names{"linear", "quadratic"};
  const Names names = has_pairs(summary) ? Names{"batch", "random", "sorted"}
                                         : Names{"batch", "linear, random", "linear, sorted",
                                                 "quadratic, random", "quadratic, sorted"};
  Table table(names, std::string(names.size(), 'r'));
  for (const Json& entry : summary["fill"]) {
    std::vector<std::string> row{with_thousands(entry["batch"])};
    for (const std::string& work : works) {
      for (const char* order : {"random", "sorted"})
        row.push_back(fmt::format("{:.1f}%", 100 * entry[order][work].get<double>()));
    }
    table.add(row);
  }
  return table.text();
}

std::string sampler_table(const Json& summary) {
  const bool has_ranks = summary["ranks"] > 1;
  Table table({"sampler", "size", "steps", "fill", has_ranks ? "utilisation" : ""}, "lrrrr");
  const auto percent = [](const Json& share) {
    return fmt::format("{:.1f}%", 100 * share.get<double>());
  };
  for (const Json& entry : summary["samplers"]) {
    table.add({string_of(entry["sampler"]),
               entry["batch"].is_null()
                   ? with_thousands(entry["tokens"]) + ' ' + string_of(summary["unit"])
                   : with_thousands(entry["batch"]) + " items",
               with_thousands(entry["steps"]), percent(entry["fill"]),
               has_ranks ? percent(entry["utilisation"]) : ""});
  }
  return table.text();
}

/// What `jagbench sizes` prints, from what it would print with --json.
std::string sizes_text(const Json& summary, const ItemKind& kind) {
  return fmt::format(
      "{}: {} {}{}, {} {} in all, {} on average\n\n{}\n{}\n"
      "Fill is the share of a padded batch's work that is real, over an epoch in random order or\n"
      "sorted by size. {}\n\n{}\n"
      "Each sampler's epoch, where the fill of packed is the share of its budget that is "
      "used:\n\n{}",
      printable_name(string_of(summary["sizes"])), with_thousands(summary["count"]), kind.noun,
      summary["count"] == 1 ? "" : "s", with_thousands(summary["total"]),
      string_of(summary["unit"]),
      summary["mean"] < 1000 ? format_number(summary["mean"])
                             : with_thousands(std::llround(summary["mean"].get<double>())),
      percentile_table(summary), histogram_table(summary),
      has_pairs(summary) ? "An item's size is its queries times its keys, and both are padded."
                         : "Most ops are linear in an item's size; attention is quadratic.",
      fill_table(summary), sampler_table(summary));
}

/// Those asked for; or else the usual ones, as far as the items go.
std::vector<int64_t> batch_sizes(const SizeSource& source, const Overrides& flags) {
  const int64_t count = source.stored().count();
  std::vector<int64_t> batches;
  if (flags.has("batch") && !source.is_generator()) {
    for (const BatchCount& batch : flags.grid.values(&Axes::batch))
      batches.push_back(batch.items.value_or(count));
    return batches;
  }
  for (int64_t batch = 8; batch <= 1024; batch *= 2) {
    batches.push_back(std::min(batch, count));
    if (batch >= count) return batches;
  }
  if (source.is_generator()) batches.push_back(count);
  return batches;
}

/// Without `budgets`, each is the power of two that holds a batch of one of the `counts` on
/// average.
Json sampler_summaries(const SizeSource& source, const std::vector<int64_t>& counts,
                       std::vector<int64_t> budgets, int64_t ranks) {
  // Larger data is summarised by so many of its quantiles, which takes a fraction of a second.
  const int64_t most_items = std::max<int64_t>(1 << 18, 16 * ranks * std::ranges::max(counts));
  const int64_t items = source.stored().count();
  const BatchSizes sizes = items <= most_items ? source.stored() : source.draw({most_items});
  for (size_t i = budgets.empty() ? 0 : counts.size(); i < counts.size(); ++i) {
    const int64_t rows =
        std::max<int64_t>(ceil_div(sizes.total(), sizes.count()), 1) * std::min(counts[i], items);
    const auto budget = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(rows)));
    if (std::ranges::count(budgets, budget) == 0) budgets.push_back(budget);
  }
  Json entries = Json::array();
  for (const Sampler sampler : {Sampler::random, Sampler::sorted, Sampler::grouped,
                                Sampler::token_budget, Sampler::packed}) {
    const bool by_tokens = takes_tokens(sampler);
    for (const int64_t size : by_tokens ? budgets : counts) {
      const SampledFill made = with_context(name_of(sampler), [&] {
        return sampled_fill(sizes, {sampler, size, Order::any, ranks});
      });
      entries.push_back({{"sampler", sampler},
                         {"batch", by_tokens ? Json() : Json(size)},
                         {"tokens", by_tokens ? Json(size) : Json()},
                         {"steps", ceil_div(made.steps * items, sizes.count())},
                         {"fill", made.fill},
                         {"utilisation", made.utilisation}});
    }
  }
  return entries;
}

/// `ranked` is from the smallest up.
Json spread_of(const BatchSizes& ranked) {
  const int64_t total = ranked.total();
  Json spread{{"total", total},
              {"min", ranked.size_of(0)},
              {"max", ranked.size_of(ranked.count() - 1)},
              {"mean", static_cast<double>(total) / static_cast<double>(ranked.count())}};
  for (const double percent : {1.0, 10.0, 25.0, 50.0, 75.0, 90.0, 99.0, 99.9})
    spread["percentiles"][fmt::format("{}", percent)] = size_percentile(ranked, percent);
  return spread;
}

Json sizes_summary(const std::string& name, const SizeSource& source,
                   const std::vector<int64_t>& batches) {
  Json summary{{"sizes", name},
               {"sizes_kind", source.kind()},
               {"unit", source.stored().kind->unit},
               {"count", source.stored().count()}};
  summary.update(spread_of(source.ranked()));
  if (source.has_pairs()) {
    summary["queries"] = spread_of(BatchSizes{{source.stored().sides.front()}}.sorted());
    summary["keys"] = spread_of(BatchSizes{{source.stored().sides.back()}}.sorted());
  }
  for (const SizeBin& bin : size_histogram(source))
    summary["histogram"].push_back({{"from", bin.from}, {"to", bin.to}, {"count", bin.count}});
  const auto to_json = [](EpochFill fill) {
    return Json{{"linear", fill.linear}, {"quadratic", fill.quadratic}};
  };
  for (const ExpectedFill& fill : expected_fills(source, batches)) {
    summary["fill"].push_back({{"batch", fill.batch},
                               {"random", to_json(fill.shuffled)},
                               {"sorted", to_json(fill.sorted)}});
  }
  return summary;
}

}  // namespace

int sizes_command(const Catalog& catalog, const Invocation& invocation) {
  if (invocation.operands.empty() || invocation.operands[0].empty())
    refuse(
        "sizes needs a workload, a generator, a file, a folder, a glob, or - for standard input");
  if (invocation.operands.size() > 1)
    refuse("sizes takes one source, and {} is a second; put a glob of shards in quotes",
           quote(invocation.operands[1]));
  const std::string& name = invocation.operands[0];
  const Overrides flags = invocation.flags(catalog);
  const int64_t ranks = invocation.rank_count();
  const std::vector<int64_t> budgets = invocation.token_budgets();
  require_one_reading(flags.settings);
  SizeSource source(name, flags.settings);
  require_size_settings_used(flags.settings, {{name, source}});
  for (const char* setting : {"fill", "rows", "seed"}) {
    if (flags.has(setting) && !source.is_generator())
      refuse("--{} applies only to generators, and not to {}", setting, quote(name));
  }
  if (source.is_generator()) {
    for (const auto& [axis, values] : flags.grid.lists) {
      if (values.size() > 1) refuse("--{} takes one value for a generator", axis->name);
    }
    source = with_generated_batch(source, single_axes(catalog, flags));
  } else if (source.has_pairs()) {
    source = source.with_stored_batch({});
  }
  const std::vector<int64_t> batches = batch_sizes(source, flags);
  Json summary = sizes_summary(name, source, batches);
  summary["ranks"] = ranks;
  summary["samplers"] = sampler_summaries(
      source,
      flags.has("batch") && !source.is_generator() ? batches : std::vector<int64_t>{kUsualBatch},
      budgets, ranks);
  for (const std::string& note : source.notes()) fmt::print(stderr, "note: {}\n", note);
  fmt::print("{}",
             invocation.json ? dump(summary) + '\n' : sizes_text(summary, *source.stored().kind));
  return kExitOk;
}

}  // namespace jagbench
