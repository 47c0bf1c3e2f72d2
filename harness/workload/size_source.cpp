#include "harness/workload/size_source.h"

#include <filesystem>
#include <numeric>

#include "harness/workload/workloads.h"
#include "impl/core/named.h"
#include "suites/cases/random.h"

namespace jagbench {
namespace {

std::vector<std::string> builtin_names() {
  std::vector<std::string> names = names_of(generators());
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  return names;
}

uint64_t digest_of(const SizeFile& file) {
  std::string text;
  for (size_t i = 0; i < file.lengths.size(); ++i) {
    text += std::to_string(file.lengths[i]);
    text += file.widths.empty() ? "\n" : ',' + std::to_string(file.widths[i]) + '\n';
  }
  return stable_hash(text);
}

}  // namespace

bool SizeSource::is_builtin(const std::string& name) {
  return find_named(generators(), name) != nullptr || find_named(workloads(), name) != nullptr;
}

SizeSource::SizeSource(const std::string& name, bool expect_images)
    : kind_("generator"), identity_(name), generator_(find_named(generators(), name)) {
  if (is_generator()) return;
  const Workload* workload = find_named(workloads(), name);
  kind_ = workload != nullptr ? "workload" : "file";
  SizeFile sizes = workload != nullptr ? sizes_of(*workload) : load_file(name, expect_images);
  stored_.lengths = Lengths(std::move(sizes.lengths));
  if (!sizes.widths.empty()) stored_.widths = Lengths(std::move(sizes.widths));
  by_size_.resize(stored_.lengths.values().size());
  std::iota(by_size_.begin(), by_size_.end(), 0);
  std::ranges::sort(by_size_, {}, [&](int64_t item) {
    return std::pair(stored_.size_of(item), stored_.lengths[item]);
  });
}

SizeFile SizeSource::load_file(const std::string& path, bool expect_images) {
  std::error_code error;
  if (!looks_like_path(path) && !std::filesystem::exists(path, error)) {
    refuse_unknown("generator, workload or file", path, builtin_names());
  }
  SizeFile file = read_size_file(path, expect_images);
  for (const std::string& heading : file.headings) {
    notes_.push_back(fmt::format("{}: took {} for a heading", printable(path), quote(heading)));
  }
  if (file.columns_assumed)
    notes_.push_back(printable(path) + ": took its two columns for the height and then the width");
  identity_ =
      fmt::format("{}:{:016x}", std::filesystem::path(path).filename().string(), digest_of(file));
  return file;
}

int64_t SizeSource::item_at(int64_t index, int64_t items) const {
  return by_size_[static_cast<size_t>((2 * index + 1) * std::ssize(by_size_) / (2 * items))];
}

std::optional<std::string> SizeSource::missed_tail(int64_t items) const {
  if (kind_ != "file" || largest() <= 2 * quantile(items - 1, items)) return std::nullopt;
  return fmt::format(
      "a typical batch of {} reaches {} {}, but the {} has {}; --batch all includes it", items,
      quantile(items - 1, items), holds_images() ? "pixels" : "rows",
      holds_images() ? "largest image" : "longest item", largest());
}

BatchSizes SizeSource::draw(const BatchRequest& request) const {
  if (!request.items) return stored_;
  const int64_t items = *request.items;
  if (is_generator()) {
    if (request.images)
      return generate_images(*generator_, items, request.rows, request.fill, request.seed);
    return {generate_lengths(*generator_, items, request.rows, request.fill, request.seed)};
  }
  const auto drawn = [&](const Lengths& all) {
    std::vector<int64_t> sizes;
    sizes.reserve(static_cast<size_t>(items));
    for (int64_t i = 0; i < items; ++i) sizes.push_back(all[item_at(i, items)]);
    Random(request.seed, "order").shuffle(sizes);
    return Lengths(std::move(sizes));
  };
  return {drawn(stored_.lengths),
          holds_images() ? std::optional(drawn(*stored_.widths)) : std::nullopt};
}

}  // namespace jagbench
