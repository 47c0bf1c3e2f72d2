// Bugs of windows, paged caches, experts and decoder layers.
#include <cmath>
#include <numeric>
#include <set>

#include "suites/tests/faulty/plain_model.h"

namespace jagbench::faulty {
namespace {

using namespace plain;

const Tensor& dense_input(const Item& item, const char* name) {
  return get_named(item.inputs, name, "input").dense();
}

/// The pages that the next item lists.
std::set<double> pages_of_next(const Item& item) {
  if (item.number + 1 == item.call.problem.batch()) return {};
  const Numbers pages =
      get_named(item.inputs, "pages", "input").tensor(item.number + 1).to_doubles();
  return {pages.begin(), pages.end()};
}

/// The first `keys` rows of the item's pages.
Numbers gathered(const Item& item, const char* name, int64_t keys) {
  const Tensor& cache = dense_input(item, name);
  const int64_t page_size = cache.shape()[1];
  const int64_t used = ceil_div(keys, page_size);
  Numbers pages = item["pages"];
  if (item.bug == "pages-in-cache-order") std::sort(pages.begin(), pages.begin() + used);
  if (item.bug == "last-listed-page-taken-as-last" && used > 0) pages[used - 1] = pages.back();
  // A map from pages to their owners keeps only the last.
  const std::set<double> lost =
      item.bug == "a-page-has-one-owner" ? pages_of_next(item) : std::set<double>();
  Numbers rows;
  for (int64_t key = 0; key < keys; ++key) {
    const int64_t place = key / page_size;
    auto page = static_cast<int64_t>(pages[place]);
    // Two pages are read at once, as if the second lay behind the first.
    if (item.bug == "pages-taken-to-be-adjacent" && place % 2 == 1)
      page = (static_cast<int64_t>(pages[place - 1]) + 1) % cache.shape()[0];
    int64_t slot = key % page_size;
    if (item.bug == "slots-counted-to-16") slot %= 16;
    if (item.bug == "slots-counted-to-64") slot %= 64;
    Numbers row = cache.select(0, page).select(0, slot).to_doubles();
    if (lost.contains(pages[place])) row.assign(row.size(), 0);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

/// Threads take parts of one query's keys, and their results are averaged without their weights.
Numbers attend_in_parts(const Item& item, const Numbers& k, const Numbers& v, HeadShape shape) {
  constexpr int64_t kPart = 512;
  const int64_t keys = shape.keys;
  const int64_t width = shape.groups * shape.size;
  Numbers y(shape.heads * shape.size);
  for (int64_t first = 0; first < keys; first += kPart) {
    shape.keys = std::min(kPart, keys - first);
    const auto from_first = [&](const Numbers& all) {
      return Numbers(all.begin() + first * width, all.end());
    };
    const Numbers part = attend(item, item["q"], from_first(k), from_first(v), shape);
    for (size_t i = 0; i < y.size(); ++i)
      y[i] += part[i] * static_cast<double>(shape.keys) / static_cast<double>(keys);
  }
  return y;
}

Numbers paged_attention(const Item& item) {
  const Dims& cache = dense_input(item, "k_cache").shape();
  HeadShape shape = head_shape_of(item, cache[2]);
  const int64_t whole_pages = round_up(shape.keys, cache[1]);
  // A decoding query has no causal mask to hide what is left in its last page.
  if (item.bug == "stale-last-page" && shape.rows == 1) shape.keys = whole_pages;
  const Numbers k = gathered(item, "k_cache", shape.keys);
  const Numbers v = gathered(item, "v_cache", whole_pages);
  if (item.bug == "split-keys-not-reweighted" && shape.rows == 1)
    return attend_in_parts(item, k, v, shape);
  Numbers y = attend(item, item["q"], k, v, shape);
  if (item.bug != "unused-slots-times-zero" || y.empty()) return y;
  for (size_t i = k.size(); i < v.size(); ++i) y[i % shape.size] += 0 * v[i];
  return y;
}

/// `x` times the transpose of `weight`, which is a matrix.
Numbers linear_of(const Item& item, const Numbers& x, int64_t rows, const Tensor& weight) {
  return project(item, x, rows, weight.to_doubles(), {}, 0, weight.shape()[0]);
}

Numbers gated_mlp(const Item& item, const Numbers& x, int64_t rows, const Tensor& gate_weight,
                  const Tensor& up_weight, const Tensor& down_weight) {
  Numbers gate = linear_of(item, x, rows, gate_weight);
  Numbers up = linear_of(item, x, rows, up_weight);
  if (item.bug.ends_with("gate-and-up-swapped")) gate.swap(up);
  const auto hidden = static_cast<size_t>(gate_weight.shape()[0]);
  // 1.702 makes it the quick approximation of a GELU.
  const double slope = item.bug == "expert-gates-by-gelu" ? 1.702 : 1;
  for (size_t i = 0; i < gate.size(); ++i) {
    gate[i] = item.rounded(item.rounded(gate[i] / (1 + std::exp(-slope * gate[i]))) * up[i]);
    if (item.bug == "expert-hidden-in-bf16") gate[i] = round_to(DType::bf16, gate[i]);
    if (item.bug == "expert-drops-hidden-tail" && hidden > 512 && i % hidden >= hidden / 512 * 512)
      gate[i] = 0;
  }
  return linear_of(item, gate, rows, down_weight);
}

Numbers expert_mlp(const Item& item) {
  const std::vector<int64_t>& loads = item.call.problem.lengths.values();
  int64_t expert = item.number;
  if (item.bug == "expert-after-an-empty-one-shifted")
    expert -= std::count(loads.begin(), loads.begin() + item.number, 0);
  if (item.bug == "experts-counted-in-a-byte") expert %= 256;
  const auto own = [&](const char* name) { return dense_input(item, name).select(0, expert); };
  Numbers y = gated_mlp(item, item["x"], item.rows(), own("gate_weight"), own("up_weight"),
                        own("down_weight"));
  const int64_t capacity = 2 * ceil_div(item.call.problem.lengths.total(), std::ssize(loads));
  if (item.bug == "expert-drops-rows-over-capacity" && item.rows() > capacity)
    std::fill(y.begin() + std::ssize(y) / item.rows() * capacity, y.end(), 0);
  return y;
}

Numbers rms_normalised(const Item& item, Numbers x, const char* name) {
  const Numbers weight = item[name];
  const double eps = item.call.problem.param<double>("eps");
  for (double* row = x.data(); row < x.data() + x.size(); row += weight.size()) {
    const double mean =
        std::inner_product(row, row + weight.size(), row, 0.0) / static_cast<double>(weight.size());
    const double root =
        item.bug == "decoder-eps-outside-the-root" ? std::sqrt(mean) + eps : std::sqrt(mean + eps);
    for (size_t i = 0; i < weight.size(); ++i) row[i] = item.rounded(row[i] / root * weight[i]);
  }
  return x;
}

/// The angles are in f32, as a model's are.
Numbers rotated(const Item& item, Numbers x, int64_t heads, int64_t size, int64_t first_position) {
  const bool interleaved = item.bug == "decoder-turns-neighbouring-columns";
  const auto theta = static_cast<float>(item.call.problem.param<double>("theta"));
  for (int64_t head = 0; head * size < std::ssize(x); ++head) {
    int64_t position = first_position + head / heads;
    if (item.bug == "decoder-positions-restart-in-each-block") position %= 128;
    for (int64_t pair = 0; pair < size / 2; ++pair) {
      const float angle =
          static_cast<float>(position) *
          (1 / std::pow(theta, static_cast<float>(2 * pair) / static_cast<float>(size)));
      double& low = x[head * size + (interleaved ? 2 * pair : pair)];
      double& high = x[head * size + (interleaved ? 2 * pair + 1 : pair + size / 2)];
      const double turned = low * std::cos(angle) - high * std::sin(angle);
      high = item.rounded(high * std::cos(angle) + low * std::sin(angle));
      low = item.rounded(turned);
    }
  }
  return x;
}

Numbers added(const Item& item, Numbers x, const Numbers& branch) {
  for (size_t i = 0; i < x.size(); ++i) x[i] = item.rounded(x[i] + branch[i]);
  return x;
}

Numbers decoder_layer(const Item& item) {
  const Problem& problem = item.call.problem;
  const int64_t width = problem.input("x").shape[0];
  if (width == 0) return {};
  Numbers x;
  const int64_t first_item = item.bug == "decoder-attends-across-items" ? 0 : item.number;
  for (int64_t number = first_item; number <= item.number; ++number)
    std::ranges::copy(Item{item.call, number, item.bug}["x"], std::back_inserter(x));
  const int64_t rows = std::ssize(x) / width;
  const auto layer = [&](const Numbers& from, const char* name) {
    return linear_of(item, from, rows, dense_input(item, name));
  };
  const auto heads = static_cast<int64_t>(problem.param<double>("heads"));
  const int64_t size = width / heads;
  const int64_t groups = problem.input("k_weight").shape[0] / size;
  // Scores depend only on the distance of a query from a key, so positions that run across items
  // would do no harm if both had them.
  const int64_t first_key = item.bug == "decoder-key-positions-run-across-items"
                                ? std::reduce(problem.lengths.values().begin(),
                                              problem.lengths.values().begin() + item.number)
                                : 0;

  const Numbers normalised = rms_normalised(item, x, "norm1_weight");
  Numbers attended = attend(item, rotated(item, layer(normalised, "q_weight"), heads, size, 0),
                            rotated(item, layer(normalised, "k_weight"), groups, size, first_key),
                            layer(normalised, "v_weight"),
                            {heads, groups, size, size, rows, rows,
                             item.bug != "decoder-not-causal", 1 / std::sqrt(size)});
  for (double& value : attended) value = item.rounded(value);
  const Numbers middle = added(item, x, layer(attended, "out_weight"));
  const Numbers fed = gated_mlp(
      item,
      rms_normalised(item, item.bug == "decoder-branches-in-parallel" ? x : middle, "norm2_weight"),
      rows, dense_input(item, "gate_weight"), dense_input(item, "up_weight"),
      dense_input(item, "down_weight"));
  const Numbers y = added(item, middle, fed);
  return {y.end() - item.rows() * width, y.end()};
}

}  // namespace

std::vector<Bug> decoder_bugs() {
  using Names = std::initializer_list<const char*>;
  std::vector<Bug> bugs;
  const auto plant = [&](const char* op, Numbers (*compute)(const Item&), Names in_any_variant,
                         Names in_others) {
    for (const char* name : in_any_variant) bugs.push_back(switched(name, op, compute));
    for (const char* name : in_others)
      bugs.emplace_back(switched(name, op, compute)).needs_other_variant = true;
  };
  plant("attention", attention, {},
        {"window-leaves-out-its-own-place", "window-keeps-the-first-keys",
         "window-counted-from-the-first-query", "window-counted-from-the-last-key",
         "window-of-whole-blocks", "window-reaches-back-one-block", "window-ignored-in-decoding",
         "values-as-wide-as-keys", "scale-from-the-values-width"});
  plant("paged_attention", paged_attention,
        {"stale-last-page", "pages-in-cache-order", "pages-taken-to-be-adjacent",
         "split-keys-not-reweighted", "paged-causal-start-aligned"},
        {"last-listed-page-taken-as-last", "unused-slots-times-zero", "slots-counted-to-16",
         "a-page-has-one-owner", "paged-groups-interleaved"});
  for (const char* name : {"draft-tokens-not-masked", "decode-stops-at-8192-keys",
                           "groups-of-at-most-16-heads", "slots-counted-to-64"})
    bugs.emplace_back(switched(name, "paged_attention", paged_attention)).needs_size = true;
  for (const char* name :
       {"window-of-one-ignored", "window-too-wide-at-whole-tiles", "window-of-at-most-128"}) {
    Bug& bug = bugs.emplace_back(switched(name, "attention", attention));
    bug.needs_size = bug.needs_other_variant = true;
  }
  plant("expert_mlp", expert_mlp,
        {"expert-after-an-empty-one-shifted", "expert-gate-and-up-swapped", "expert-gates-by-gelu",
         "expert-hidden-in-bf16", "expert-drops-rows-over-capacity", "experts-counted-in-a-byte"},
        {"expert-drops-hidden-tail"});
  plant("decoder_layer", decoder_layer,
        {"decoder-attends-across-items", "decoder-key-positions-run-across-items",
         "decoder-positions-restart-in-each-block", "decoder-turns-neighbouring-columns",
         "decoder-not-causal", "decoder-gate-and-up-swapped", "decoder-branches-in-parallel"},
        {"decoder-groups-interleaved", "decoder-eps-outside-the-root"});
  return bugs;
}

}  // namespace jagbench::faulty
