#include "harness/workload/size_source.h"

#include <filesystem>

#include "harness/workload/size_file.h"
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

uint64_t digest_of(const std::vector<int64_t>& lengths) {
  std::string text;
  for (const int64_t length : lengths) text += std::to_string(length) + '\n';
  return stable_hash(text);
}

}  // namespace

bool SizeSource::is_builtin(const std::string& name) {
  return find_named(generators(), name) != nullptr || find_named(workloads(), name) != nullptr;
}

SizeSource::SizeSource(const std::string& name)
    : kind_("generator"), identity_(name), generator_(find_named(generators(), name)) {
  if (is_generator()) return;
  if (const Workload* workload = find_named(workloads(), name)) {
    if (workload->images) refuse("{} holds image sizes, and no op takes images", quote(name));
    kind_ = "workload";
    in_order_ = Lengths(sizes_of(*workload));
  } else {
    load_file(name);
  }
  sorted_ = in_order_.values();
  std::ranges::sort(sorted_);
}

void SizeSource::load_file(const std::string& path) {
  std::error_code error;
  if (!looks_like_path(path) && !std::filesystem::exists(path, error)) {
    refuse_unknown("generator, workload or file", path, builtin_names());
  }
  SizeFile file = read_size_file(path);
  for (const std::string& heading : file.headings) {
    notes_.push_back(fmt::format("{}: took {} for a heading", printable(path), quote(heading)));
  }
  kind_ = "file";
  identity_ = fmt::format("{}:{:016x}", std::filesystem::path(path).filename().string(),
                          digest_of(file.lengths));
  in_order_ = Lengths(std::move(file.lengths));
}

int64_t SizeSource::quantile(int64_t index, int64_t items) const {
  return sorted_[static_cast<size_t>((2 * index + 1) * std::ssize(sorted_) / (2 * items))];
}

std::optional<std::string> SizeSource::missed_tail(int64_t items) const {
  if (kind_ != "file" || sorted_.back() <= 2 * quantile(items - 1, items)) return std::nullopt;
  return fmt::format(
      "a typical batch of {} reaches {} rows, but the longest item has {}; --batch all includes it",
      items, quantile(items - 1, items), sorted_.back());
}

Lengths SizeSource::draw(const BatchRequest& request) const {
  if (!request.items) return in_order_;
  const int64_t items = *request.items;
  if (is_generator()) {
    return generate_lengths(*generator_, items, request.rows, request.fill, request.seed);
  }
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < items; ++i) {
    lengths.push_back(quantile(i, items));
  }
  Random(request.seed, "order").shuffle(lengths);
  return Lengths(std::move(lengths));
}

}  // namespace jagbench
