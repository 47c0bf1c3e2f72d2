#include <numeric>

#include "impl/core/random.h"
#include "suites/reference/attention_head.h"

namespace jagbench::references {
namespace {

/// One group's rows for the call's item, in the order of its pages.
Array gathered(const OracleCall& call, const char* name, int64_t group) {
  const Tensor cache = call.tensor(name).select(2, group);
  const int64_t page_size = cache.shape()[1];
  Array rows(static_cast<int64_t>(call["kv_lengths"].values.front()), cache.shape()[2]);
  for (int64_t first = 0; first < rows.rows(); first += page_size) {
    const auto page =
        static_cast<int64_t>(call["pages"].values[static_cast<size_t>(first / page_size)]);
    read_rows(cache.select(0, page), 0,
              rows.middleRows(first, std::min(page_size, rows.rows() - first)));
  }
  return rows;
}

std::vector<Expected> oracle(const OracleCall& call) {
  return {attention_output(call, call.problem.input("k_cache").shape[2], [&](int64_t group) {
    return KeyGroup(gathered(call, "k_cache", group), gathered(call, "v_cache", group));
  })};
}

constexpr int64_t kUsualPageSize = 16;

/// What a server has done with its cache, beyond handing out its pages in no order.
struct CacheUse {
  /// Items take their first whole pages from the item before, as for a common prompt.
  bool shares_prefixes = false;
  /// The cache has pages that no item lists, and items list some that they have yet to fill.
  bool has_spare_pages = false;
  /// Slots that hold no key are NaN. Otherwise they are stale, and look like any others.
  bool has_nans = false;
  /// Where a case gives no keys, most items have more of them than queries.
  bool has_history = false;
};

/// Where the keys of a batch lie. It takes no memory for each page until it fills an input, since
/// batches too large to run are described too.
class CacheLayout {
 public:
  CacheLayout(Lengths keys, int64_t page_size, CacheUse use)
      : keys_(std::move(keys)), page_size_(page_size), use_(use) {}

  Lengths listed_pages() const {
    std::vector<int64_t> counts(static_cast<size_t>(keys_.size()));
    for (int64_t item = 0; item < keys_.size(); ++item)
      counts[static_cast<size_t>(item)] = listed(item);
    return Lengths(std::move(counts));
  }

  int64_t page_count() const {
    int64_t count = use_.has_spare_pages ? 3 : 0;
    for (int64_t item = 0; item < keys_.size(); ++item)
      count = checked_sum(count, listed(item) - shared(item));
    return count;
  }

  void fill_table(const Value& pages, const Filler& filler) const {
    const Table table = drawn_table(filler.seed);
    for (int64_t item = 0; item < keys_.size(); ++item) {
      const std::vector<int64_t>& own = table.listed[static_cast<size_t>(item)];
      std::ranges::copy(own, pages.tensor(item).data_as<int64_t>());
    }
  }

  /// An item's keys are drawn as one tensor, so a pattern runs along them as it would unpaged.
  void fill_cache(const Value& value, const Filler& filler) const {
    const Tensor& cache = value.dense();
    const auto fill_unused = [&](const Tensor& slots) {
      if (!use_.has_nans) return filler.draw(slots, 0);
      slots.assign(std::vector<double>(static_cast<size_t>(slots.elements()), NAN));
    };
    const Table table = drawn_table(filler.seed);
    for (const int64_t page : table.unlisted) fill_unused(cache.select(0, page));
    for (int64_t item = 0; item < keys_.size(); ++item) {
      const Tensor rows =
          Tensor::empty(cache.shape().slice(2, 4).with_front(keys_[item]), cache.dtype());
      filler.draw(rows, item);
      for (int64_t place = shared(item); place < listed(item); ++place) {
        const Tensor page =
            cache.select(0, table.listed[static_cast<size_t>(item)][static_cast<size_t>(place)]);
        const int64_t used = std::clamp<int64_t>(keys_[item] - place * page_size_, 0, page_size_);
        if (used > 0) copy(rows.narrow(0, place * page_size_, used), page.narrow(0, 0, used));
        if (used < page_size_) fill_unused(page.narrow(0, used, page_size_ - used));
      }
    }
  }

 private:
  struct Table {
    std::vector<std::vector<int64_t>> listed;
    std::vector<int64_t> unlisted;
  };

  int64_t listed(int64_t item) const {
    return ceil_div(keys_[item], page_size_) + (use_.has_spare_pages ? item % 3 : 0);
  }

  /// How many of its first pages are those of the item before.
  int64_t shared(int64_t item) const {
    if (!use_.shares_prefixes || item == 0) return 0;
    return ceil_div(std::min(keys_[item - 1], keys_[item]) / page_size_, 2);
  }

  Table drawn_table(uint64_t seed) const {
    Table table{std::vector<std::vector<int64_t>>(static_cast<size_t>(keys_.size())),
                std::vector<int64_t>(static_cast<size_t>(page_count()))};
    std::iota(table.unlisted.begin(), table.unlisted.end(), 0);
    Random(seed, "page table").shuffle(table.unlisted);
    for (size_t item = 0; item < table.listed.size(); ++item) {
      const auto number = static_cast<int64_t>(item);
      std::vector<int64_t>& own = table.listed[item];
      if (item > 0)
        own.assign(table.listed[item - 1].begin(), table.listed[item - 1].begin() + shared(number));
      for (; std::ssize(own) < listed(number); table.unlisted.pop_back())
        own.push_back(table.unlisted.back());
    }
    return table;
  }

  Lengths keys_;
  int64_t page_size_;
  CacheUse use_;
};

Lengths with_history(const Lengths& queries) {
  std::vector<int64_t> keys = queries.values();
  for (size_t item = 0; item < keys.size(); ++item)
    keys[item] += static_cast<int64_t>((item + 1) % 4) * 11;
  return Lengths(std::move(keys));
}

Variant paged(CacheUse use) {
  const auto inputs = [use](const Sizes& sizes) {
    const auto [heads, groups, size] = HeadSizes("paged_attention", sizes);
    const int64_t page_size = sizes.axis("page_size", kUsualPageSize);
    const Lengths keys = sizes.widths      ? *sizes.widths
                         : use.has_history ? with_history(sizes.lengths)
                                           : sizes.lengths;
    const CacheLayout layout(keys, page_size, use);
    const Dims cache{layout.page_count(), page_size, groups, size};
    const auto fill_cache = std::bind_front(&CacheLayout::fill_cache, layout);
    return std::vector<InputPlan>{
        {"q", true, {heads, size}},
        {.name = "k_cache", .ragged = false, .shape = cache, .fill = fill_cache},
        {.name = "v_cache", .ragged = false, .shape = cache, .fill = fill_cache},
        {.name = "pages",
         .ragged = true,
         .shape = {},
         .lengths = layout.listed_pages(),
         .index_range = IndexRange{cache[0]},
         .fill = std::bind_front(&CacheLayout::fill_table, layout)},
        {.name = "kv_lengths", .ragged = false, .shape = {keys.size()}, .indices = keys.values()}};
  };
  const SizeAxis page_size{.name = "page_size",
                           .help = "For paged_attention: keys in a page of the cache (default: 16)",
                           .fallback = kUsualPageSize};
  return {
      "", inputs, {}, {.second_batch = true, .axes = {heads_axis(), kv_heads_axis(), page_size}}};
}

Variant in_pages(std::string name, CacheUse use, NamedSizes sizes, Params params = {}) {
  return without_real_sizes(
      with_sizes(paged(use), std::move(name), std::move(sizes), std::move(params)));
}

}  // namespace

Reference paged_attention() {
  return {.name = "paged_attention",
          .independent = Independent::rows,
          .forward = oracle,
          .variants = {paged({}),
                       in_pages("grouped heads, shared and spare pages of 4, NaN in unused slots",
                                {.shares_prefixes = true,
                                 .has_spare_pages = true,
                                 .has_nans = true,
                                 .has_history = true},
                                {{"heads", 4}, {"kv_heads", 2}, {"page_size", 4}}),
                       in_pages("one group, pages of 64, NaN in unused slots",
                                {.has_nans = true, .has_history = true},
                                {{"heads", 3}, {"kv_heads", 1}, {"page_size", 64}}),
                       in_pages("not causal, a set scale, spare pages of 7",
                                {.has_spare_pages = true, .has_history = true},
                                {{"heads", 2}, {"page_size", 7}},
                                {{"causal", false}, {"scale", -0.75}}),
                       in_pages("shared pages of one key", {.shares_prefixes = true},
                                {{"page_size", 1}})},
          .whole_inputs = {"pages"},
          .softmax = Softmax::of_scores,
          .read_in_place = {"k_cache", "v_cache"}};
}

}  // namespace jagbench::references
