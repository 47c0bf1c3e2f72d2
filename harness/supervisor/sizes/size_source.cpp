#include "harness/supervisor/sizes/size_source.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "harness/model/text/numbers.h"
#include "harness/supervisor/sizes/plain_sizes.h"
#include "harness/supervisor/sizes/workloads.h"
#include "impl/core/named.h"
#include "impl/core/random.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// The same for "photos", "photos/" and "." within it.
std::string last_name_in(const std::string& path) {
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

std::optional<std::string> SizeSource::file_of(const std::string& name) {
  const std::string rest = SourceName(name).rest;
  return is_builtin(rest) || is_batch_notation(rest) ? std::nullopt : std::optional(rest);
}

bool SizeSource::names_generator(const std::string& name) {
  return find_named(generators(), SourceName(name).rest) != nullptr;
}

SizeSource::SizeSource(const std::string& name, const Settings& settings,
                       const ItemKind& expected) {
  const SourceName parts(name);
  if (parts.mix != nullptr && parts.rest.empty())
    refuse("{0} needs the source of its keys, as in {0}azure-conv", name);
  open(parts.rest, settings, parts.mix != nullptr ? ItemKind::lengths() : expected);
  if (parts.mix == nullptr) return;
  if (!offers(ItemKind::lengths()))
    refuse("{} takes lengths, but {} holds {}", parts.prefix(), quote(parts.rest), holds().name);
  mix_ = parts.mix;
}

void SizeSource::open(const std::string& name, const Settings& settings, const ItemKind& expected) {
  kind_ = "generator";
  name_ = name;
  generator_ = find_named(generators(), name);
  if (is_generator()) return;
  std::error_code error;
  if (is_builtin(name) || !(is_standard_input(name) || fs::is_fifo(name, error))) {
    load(name, settings, expected);
    return;
  }
  static std::map<std::string, SizeSource> pipes;
  if (const auto read = pipes.find(name); read != pipes.end()) {
    *this = read->second;
    return;
  }
  load(name, settings, expected);
  pipes.emplace(name, *this);
}

void SizeSource::load(const std::string& name, const Settings& settings, const ItemKind& expected) {
  if (const Workload* workload = find_named(workloads(), name)) {
    kind_ = "workload";
    stored_ = sizes_of(*workload);
  } else if (is_batch_notation(name)) {
    stored_ = with_context(printable(name), [&] { return parse_batch_notation(name); });
  } else {
    std::error_code error;
    if (name != "-" && !looks_like_path(name) && !fs::exists(name, error)) {
      if (find_named(query_mixes(), name + ':') != nullptr)
        refuse("{0} needs the source of its keys, as in {0}:azure-conv", name);
      refuse_unknown("generator, workload or file", name, builtin_names());
    }
    SizeFile file = read_size_file(name, settings, expected);
    kind_ = "file";
    name_ = last_name_in(name);
    is_changeable_ = true;
    stored_ = std::move(file.sizes);
    notes_ = std::move(file.notes);
    holds_texts_ = file.of_texts;
  }
  ranked_ = stored_.sorted();
  if (settings.max_length && heeds("max_length"))
    truncate(name, *settings.max_length, "--max-length");
}

void SizeSource::truncate(const std::string& name, int64_t most, const char* cause) {
  const std::vector<int64_t>& ranked = ranked_.sides.front().values();
  const auto longer = ranked.end() - std::ranges::upper_bound(ranked, most);
  if (longer == 0) return;
  notes_.push_back(fmt::format("{}: {} cut {} of {} items to {}", printable_name(name), cause,
                               longer, ranked.size(), most));
  for (BatchSizes* sizes : {&stored_, &ranked_}) {
    std::vector<int64_t> lengths = sizes->sides.front().values();
    for (int64_t& length : lengths) length = std::min(length, most);
    sizes->sides.front() = Lengths(std::move(lengths));
  }
  is_changeable_ = true;
  digest_.clear();
}

const std::string& SizeSource::digest() const {
  if (digest_.empty()) {
    // Cell ids are stored, so this text must stay as it is.
    uint64_t hash = stable_hash("");
    write_plain_rows(stored_, [&](std::string_view rows) { hash = stable_hash(rows, hash); });
    digest_ = hex_of(hash);
  }
  return digest_;
}

bool SizeSource::heeds(std::string_view setting) const {
  if (setting == "column") return kind_ == "file";
  return stored_.sides.size() == 1 && (setting == "max_length" ? !is_generator() : kind_ == "file");
}

int64_t SizeSource::rank_at(int64_t index, int64_t items) const {
  return (2 * index + 1) * stored_.count() / (2 * items);
}

std::optional<std::string> SizeSource::missed_tail(int64_t items) const {
  if (kind_ != "file" || largest() <= 2 * quantile(items - 1, items)) return std::nullopt;
  return fmt::format(
      "a typical batch of {} reaches {} {}, but the largest {} has {}; --batch all includes it",
      items, quantile(items - 1, items), stored_.kind->unit, stored_.kind->noun, largest());
}

BatchSizes SizeSource::draw(const BatchRequest& request) const {
  if (mix_ == nullptr) return draw_unmixed(request);
  const BatchSizes keys = draw_unmixed(request);
  if (const int64_t most = holds().longest_side; keys.sides.front().longest() > most)
    refuse("an item has {} keys, and the most is {}", keys.sides.front().longest(), most);
  return mix_->on(keys);
}

BatchSizes SizeSource::draw_unmixed(const BatchRequest& request) const {
  if (!request.items) return stored_;
  const int64_t items = *request.items;
  if (is_generator())
    return generate(*generator_, *request.kind, items, request.rows, request.fill, request.seed);
  std::vector<int64_t> ranks;
  ranks.reserve(static_cast<size_t>(items));
  for (int64_t i = 0; i < items; ++i) ranks.push_back(rank_at(i, items));
  Random(request.seed, "order").shuffle(ranks);
  return ranked_.picked(ranks);
}

SizeSource SizeSource::with_stored_batch(const BatchRequest& request) const {
  SizeSource source = *this;
  source.stored_ = draw(request);
  source.mix_ = nullptr;
  source.ranked_ = source.stored_.sorted();
  return source;
}

}  // namespace jagbench
