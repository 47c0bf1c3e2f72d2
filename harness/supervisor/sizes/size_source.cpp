#include "harness/supervisor/sizes/size_source.h"

#include <algorithm>
#include <array>
#include <boost/sort/spreadsort/integer_sort.hpp>
#include <charconv>
#include <filesystem>
#include <map>

#include "harness/supervisor/sizes/workloads.h"
#include "impl/core/named.h"
#include "suites/cases/random.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// Of the text that has a line "length" or "height,width" for each item. Cell ids hold it.
uint64_t digest_of(const SizeFile& file) {
  uint64_t digest = stable_hash("");
  const auto add = [&](int64_t number, char end) {
    std::array<char, 24> text{};
    char* last = std::to_chars(text.data(), text.data() + text.size() - 1, number).ptr;
    *last++ = end;
    digest = stable_hash({text.data(), last}, digest);
  };
  for (size_t i = 0; i < file.lengths.size(); ++i) {
    add(file.lengths[i], file.widths.empty() ? '\n' : ',');
    if (!file.widths.empty()) add(file.widths[i], '\n');
  }
  return digest;
}

/// The same for "photos", "photos/" and "." within it.
std::string folder_name(const std::string& path) {
  std::error_code error;
  const fs::path whole = fs::absolute(path, error).lexically_normal();
  return (whole.has_filename() ? whole : whole.parent_path()).filename().string();
}

}  // namespace

bool SizeSource::is_builtin(const std::string& name) {
  return find_named(generators(), name) != nullptr || find_named(workloads(), name) != nullptr;
}

std::vector<std::string> SizeSource::builtin_names() {
  std::vector<std::string> names = names_of(generators());
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  return names;
}

SizeSource::SizeSource(const std::string& name, const SizeOptions& options)
    : kind_("generator"), identity_(name), generator_(find_named(generators(), name)) {
  if (is_generator()) return;
  std::error_code error;
  if (is_builtin(name) || !(is_standard_input(name) || fs::is_fifo(name, error))) {
    load(name, options);
    return;
  }
  static std::map<std::string, SizeSource> pipes;
  if (const auto read = pipes.find(name); read != pipes.end()) {
    *this = read->second;
    return;
  }
  load(name, options);
  pipes.emplace(name, *this);
}

void SizeSource::load(const std::string& name, const SizeOptions& options) {
  const Workload* workload = find_named(workloads(), name);
  kind_ = workload != nullptr ? "workload" : "file";
  std::error_code error;
  if (workload == nullptr && name != "-" && !looks_like_path(name) && !fs::exists(name, error)) {
    refuse_unknown("generator, workload or file", name, builtin_names());
  }
  is_folder_ = workload == nullptr && fs::is_directory(name, error);
  SizeFile sizes = workload != nullptr ? sizes_of(*workload) : read_size_file(name, options);
  notes_ = std::move(sizes.notes);
  const bool truncated = options.max_length && sizes.widths.empty() &&
                         truncate(name, sizes.lengths, *options.max_length);
  if (workload == nullptr || truncated) {
    identity_ = fmt::format("{}:{:016x}",
                            is_folder_ ? folder_name(name) : fs::path(name).filename().string(),
                            digest_of(sizes));
  }
  store(std::move(sizes));
}

bool SizeSource::truncate(const std::string& name, std::vector<int64_t>& lengths, int64_t most) {
  int64_t longer = 0;
  for (int64_t& length : lengths) {
    longer += length > most ? 1 : 0;
    length = std::min(length, most);
  }
  if (longer > 0) {
    notes_.push_back(fmt::format("{}: --max-length cut {} of {} items to {}", printable_name(name),
                                 longer, lengths.size(), most));
  }
  return longer > 0;
}

void SizeSource::store(SizeFile sizes) {
  std::vector<int64_t> keys = sizes.lengths;
  for (size_t i = 0; i < sizes.widths.size(); ++i)
    keys[i] |= sizes.lengths[i] * sizes.widths[i] << kHeightBits;
  boost::sort::spreadsort::integer_sort(keys.begin(), keys.end());
  by_size_ = std::make_shared<const std::vector<int64_t>>(std::move(keys));
  stored_.lengths = Lengths(std::move(sizes.lengths));
  if (!sizes.widths.empty()) stored_.widths = Lengths(std::move(sizes.widths));
}

bool SizeSource::heeds(std::string_view setting) const {
  if (setting == "column") return kind_ == "file" && !is_folder_;
  return !holds_images() && (setting == "max_length" ? !is_generator() : kind_ == "file");
}

int64_t SizeSource::rank_at(int64_t index, int64_t items) const {
  return (2 * index + 1) * stored_.lengths.size() / (2 * items);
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
  const auto drawn = [&](int64_t ItemSize::*side) {
    std::vector<int64_t> sizes;
    sizes.reserve(static_cast<size_t>(items));
    for (int64_t i = 0; i < items; ++i) sizes.push_back(ranked(rank_at(i, items)).*side);
    Random(request.seed, "order").shuffle(sizes);
    return Lengths(std::move(sizes));
  };
  return {drawn(&ItemSize::length),
          holds_images() ? std::optional(drawn(&ItemSize::width)) : std::nullopt};
}

SizeSource SizeSource::with_stored_batch(const BatchRequest& request) const {
  SizeSource source = *this;
  source.store({draw(request).lengths.values(), {}, {}});
  return source;
}

}  // namespace jagbench
