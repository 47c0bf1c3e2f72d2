#include "impl/ops/shape_rules.h"

#include <cmath>

#include "impl/core/error.h"

namespace jagbench {
namespace {

void require_float(const Operand& operand) {
  if (!is_float(operand.dtype)) {
    refuse("{} must be of a float type, got {}", operand.name, name_of(operand.dtype));
  }
}

}  // namespace

const Operand& require_batch(const Problem& problem, std::string_view name) {
  const Operand& operand = problem.input(name);
  if (!operand.is_ragged()) {
    refuse("{} must be ragged, got {}; give its items as a list, or as values with offsets", name,
           shape_text(operand));
  }
  return operand;
}

const Operand& require_ragged(const Problem& problem, std::string_view name) {
  const Operand& operand = require_batch(problem, name);
  require_float(operand);
  return operand;
}

int64_t require_rows(Problem& problem, std::string_view name, int64_t width_if_unknown) {
  const Operand& operand = require_ragged(problem, name);
  if (operand.has_no_items() && operand.shape.rank() == 0) {
    problem.input(name).shape = {width_if_unknown};
  }
  if (operand.shape.rank() != 1 || operand.grids) {
    refuse("{} must have items <L, D>, got {}", name, shape_text(operand));
  }
  return operand.shape[0];
}

const Operand& require_heads(Problem& problem, std::string_view name, const char* items) {
  const Operand& operand = require_ragged(problem, name);
  if (operand.has_no_items() && operand.shape.rank() == 0) problem.input(name).shape = {1, 0};
  if (operand.shape.rank() != 2 || operand.grids)
    refuse("{} must have items {}, got {}", name, items, shape_text(operand));
  return operand;
}

const std::vector<int64_t>& require_index_an_item(Problem& problem, std::string_view name,
                                                  int64_t items) {
  Operand& operand = problem.input(name);
  if (operand.is_ragged() || operand.dtype != DType::i64 || operand.shape != Dims{items}) {
    refuse("{} must be i64 ({}), got {} {}", name, items, name_of(operand.dtype),
           shape_text(operand));
  }
  operand.role = Role::per_item;
  return *operand.indices;
}

const Operand& require_dense(const Problem& problem, std::string_view name, int rank) {
  const Operand& operand = problem.input(name);
  if (operand.is_ragged() || operand.shape.rank() != rank) {
    refuse("{} must be dense and of rank {}, got {}", name, rank, shape_text(operand));
  }
  require_float(operand);
  return operand;
}

void require_shape(const Problem& problem, std::string_view name, const Dims& shape) {
  if (!problem.has_input(name)) return;
  const Operand& operand = require_dense(problem, name, shape.rank());
  if (operand.shape != shape) {
    refuse("{} must have the shape {}, got {}", name, to_string(shape), shape_text(operand));
  }
}

void require_same_batch(const Operand& first, const Operand& second) {
  if (first.lengths.size() != second.lengths.size()) {
    refuse("{} has {} items but {} has {}", first.name, first.lengths.size(), second.name,
           second.lengths.size());
  }
}

void require_same_lengths(const Operand& first, const Operand& second) {
  require_same_batch(first, second);
  for (int64_t item = 0; item < first.lengths.size(); ++item) {
    if (first.lengths[item] != second.lengths[item]) {
      refuse("item {} has {} rows in {} but {} in {}", item, first.lengths[item], first.name,
             second.lengths[item], second.name);
    }
  }
}

void require_same_items(const Operand& first, const Operand& second) {
  require_same_batch(first, second);
  if (first.shape != second.shape) {
    refuse("{} has items {} but {} has {}", first.name, shape_text(first), second.name,
           shape_text(second));
  }
  for (int64_t item = 0; item < first.lengths.size(); ++item) {
    if (first.item_shape(item) != second.item_shape(item)) {
      refuse("item {} is {} in {} but {} in {}", item, to_string(first.item_shape(item)),
             first.name, to_string(second.item_shape(item)), second.name);
    }
  }
}

Operand& require_indices(Problem& problem, std::string_view name, int64_t limit,
                         std::optional<int64_t> allowed) {
  Operand& operand = problem.input(name);
  if (operand.has_no_items()) operand = {operand.name, Role::ragged, DType::i64, {}};
  // Servers keep their pages in a padded block table.
  if (!operand.is_ragged() && operand.shape.rank() == 2)
    refuse("{0} must be ragged, got {1}; give a list of its rows, as in list({0})", name,
           shape_text(operand));
  require_batch(problem, name);
  if (operand.dtype != DType::i64 || operand.shape.rank() != 0 || operand.grids) {
    refuse("{} must have i64 items <L>, got {} {}", name, name_of(operand.dtype),
           shape_text(operand));
  }
  if (!operand.indices) return operand;
  auto next = operand.indices->begin();
  for (int64_t item = 0; item < operand.lengths.size(); ++item) {
    for (int64_t row = 0; row < operand.lengths[item]; ++row, ++next) {
      if ((*next >= 0 && *next < limit) || *next == allowed) continue;
      refuse("{} holds {} in item {}, row {}, outside [0, {})", name, *next, item, row, limit);
    }
  }
  return operand;
}

void pad_as_planes(Problem& problem) {
  Operand& image = problem.inputs.front();
  image.planar = true;
  problem.computes_padding = false;
  problem.fills_area = true;
  problem.lengths = image.lengths;
  for (const Dims& grid : *image.grids) problem.extents.push_back({grid[0], grid[1]});
}

int64_t require_images(Problem& problem) {
  Operand& image = problem.inputs.front();
  if (image.has_no_items()) {
    const int rank = image.shape.rank();
    image.shape = {rank > 0 ? image.shape[rank - 1] : 0};
  } else if (!image.is_ragged() || image.item_shape(0).rank() != 3) {
    refuse("{} must have items <H, W, C>, got {}", image.name, shape_text(image));
  }
  const int64_t channels = image.has_no_items() ? image.shape[0] : image.item_shape(0)[2];
  std::vector<Dims> grids;
  for (int64_t item = 0; item < image.lengths.size(); ++item) {
    const Dims shape = image.item_shape(item);
    if (shape[2] != channels)
      refuse("image {} has {} channels but image 0 has {}", item, shape[2], channels);
    grids.push_back(shape.slice(0, 2));
  }
  set_grids(image, std::move(grids));
  image.shape = {channels};
  pad_as_planes(problem);
  return channels;
}

void pair_lengths(Problem& problem, const Operand& other) {
  require_same_batch(problem.inputs.front(), other);
  pair_lengths(problem, other.lengths);
}

void pair_lengths(Problem& problem, const Lengths& other) {
  if (other.values() == problem.lengths.values()) return;
  for (int64_t item = 0; item < problem.batch(); ++item)
    problem.extents.push_back({problem.lengths[item], other[item]});
}

int64_t require_whole(std::string_view name, double value, int64_t least, int64_t most) {
  if (value != std::floor(value) || value < static_cast<double>(least) ||
      value > static_cast<double>(most))
    refuse("{} must be a whole number from {} to {}, got {}", name, least, most, value);
  return static_cast<int64_t>(value);
}

double require_not_negative(const Problem& problem, std::string_view name) {
  const double value = problem.param<double>(name);
  if (!std::isfinite(value) || value < 0)
    refuse("{} must be finite and at least 0, got {}", name, value);
  return value;
}

Operand ragged_output(std::string name, const Operand& like, const Dims& row) {
  return {std::move(name), Role::ragged, like.dtype, row, like.lengths, like.grids};
}

void same_rows(Problem& problem) {
  const int64_t width = require_rows(problem, "x");
  problem.outputs = {ragged_output("y", problem.input("x"), {width})};
}

void same_shape(Problem& problem) {
  const Operand& x = require_ragged(problem, "x");
  problem.outputs = {ragged_output("y", x, x.shape)};
}

void one_row_an_item(Problem& problem) {
  const int64_t width = require_rows(problem, "x");
  problem.outputs = {{"y", Role::per_item, problem.dtype(), {problem.batch(), width}}};
}

std::function<double(const Problem&, Extent)> flops_per_element(double per_element) {
  return [per_element](const Problem& problem, Extent extent) {
    return product_of(per_element, extent.rows, problem.inputs.front().shape.product());
  };
}

}  // namespace jagbench
