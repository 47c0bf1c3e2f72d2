#include "harness/supervisor/advise/cost_model.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <utility>

namespace jagbench::advise {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr auto kOwn = static_cast<Index>(CostModel::kParameters);
constexpr size_t kFirstRowStep = CostModel::kRates;
constexpr size_t kFirstLengthStep = kFirstRowStep + CostModel::kRowSteps;

/// The prior's standard deviations for a logarithm: of what all candidates share, and of what sets
/// one apart if it is a strategy or if it is anything else.
struct Spread {
  double shared;
  double strategy;
  double other;
};

/// In the order of the terms in `predict`. Overheads differ far more than arithmetic does.
constexpr std::array<Spread, CostModel::kRates> kRateSpreads{{{1.5, 0.7, 1.2},
                                                              {1.5, 0.7, 1.2},
                                                              {1.5, 1, 1.5},
                                                              {1, 1.2, 1.2},
                                                              {1, 0.3, 0.6},
                                                              {0.7, 0.06, 1.3},
                                                              {0.5, 0, 2.5}}};
/// For each doubling of a size.
constexpr Spread kRowSpread{0.12, 0.08, 0.08};
constexpr Spread kLengthSpread{0.12, 0.015, 0.1};
/// The share of its padding that a candidate which may pad is at first thought to compute.
constexpr double kUndeclaredPadding = 0.01;

/// It counts as so many measurements.
constexpr double kFirstNoise = 0.1;
constexpr double kFirstNoiseWeight = 3;
/// Batches of equal work still differ by this much, however quiet the machine.
constexpr double kLeastNoise = 0.025;
/// Huber's constant. A measurement that is off by more standard deviations than this was probably
/// interrupted, and pulls no harder.
constexpr double kOutlier = 1.5;

Eigen::Map<const VectorXd> vector_of(const std::vector<double>& values) {
  return {values.data(), std::ssize(values)};
}

Eigen::Map<const MatrixXd> matrix_of(const std::vector<double>& values, size_t side) {
  return {values.data(), static_cast<Index>(side), static_cast<Index>(side)};
}

Index first_of(size_t candidate) { return static_cast<Index>(candidate) * kOwn; }

/// Of the logarithm.
Eigen::Matrix<double, kOwn, 1> gradient_of(const CostModel::Prediction& prediction) {
  return Eigen::Map<const Eigen::Matrix<double, kOwn, 1>>(prediction.slopes.data()) /
         prediction.value;
}

MatrixXd inverse_of(const MatrixXd& matrix) {
  return matrix.llt().solve(MatrixXd::Identity(matrix.rows(), matrix.cols()));
}

std::vector<double> values_of(const MatrixXd& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

}  // namespace

void CostModel::Prediction::add(const Prediction& other, double times) {
  value += times * other.value;
  for (size_t i = 0; i < kParameters; ++i) slopes[i] += times * other.slopes[i];
}

double CostModel::Contrast::covariance_with(const Prediction& other) const {
  return vector_of(covariances).segment<kOwn>(first_of(other.candidate)).dot(gradient_of(other));
}

CostModel::Scale::Scale(double least, double most, size_t most_steps)
    : first_octave(std::log2(std::max(least, 1.0))),
      octaves_a_step(std::max(
          (std::log2(std::max(most, 1.0)) - first_octave) / static_cast<double>(most_steps), 1.0)),
      middle(std::round(position_of(most) / 2)) {}

double CostModel::Scale::position_of(double size) const {
  return (std::log2(std::max(size, 1.0)) - first_octave) / octaves_a_step;
}

double CostModel::Scale::share_of(size_t step, double position) const {
  const auto start = static_cast<double>(step);
  return std::clamp(position - start, 0.0, 1.0) - (start < middle ? 1 : 0);
}

CostModel::CostModel(const UnitCosts& nominal, std::vector<Candidate> candidates,
                     const BatchWork& smallest, const BatchWork& largest)
    : nominal_(nominal),
      candidates_(std::move(candidates)),
      row_scale_(smallest.rows, largest.rows, kRowSteps),
      length_scale_(smallest.length(), largest.length(), kLengthSteps),
      parameters_(candidates_.size() * kParameters),
      noise_(kFirstNoise) {
  set_prior();
}

void CostModel::set_prior() {
  // A parameter that cannot vary would leave the matrix without an inverse.
  constexpr double kLeastVariance = 1e-5;
  const Index all = std::ssize(parameters_);
  MatrixXd prior = MatrixXd::Zero(all, all);
  for (size_t i = 0; i < kParameters; ++i) {
    const bool of_rows = i < kFirstLengthStep;
    const Spread spread = i < kRates ? kRateSpreads[i] : of_rows ? kRowSpread : kLengthSpread;
    const double octaves = i < kRates ? 1 : (of_rows ? row_scale_ : length_scale_).octaves_a_step;
    for (size_t one = 0; one < candidates_.size(); ++one) {
      const Index row = first_of(one) + static_cast<Index>(i);
      for (Index column = static_cast<Index>(i); column < all; column += kOwn)
        prior(row, column) = octaves * spread.shared * spread.shared;
      const double own = candidates_[one].is_strategy ? spread.strategy : spread.other;
      prior(row, row) += std::max(octaves * own * own, kLeastVariance);
    }
  }
  covariance_ = values_of(prior);
  prior_precision_ = values_of(inverse_of(prior));
}

CostModel::Prediction CostModel::predict(size_t candidate, const BatchWork& work) const {
  const double* own = &parameters_[candidate * kParameters];
  Prediction prediction{candidate};
  auto& slopes = prediction.slopes;
  const auto drift_along = [&](const Scale& scale, double size, size_t first, size_t steps) {
    const double position = scale.position_of(size);
    double drift = 0;
    for (size_t step = 0; step < steps; ++step) {
      slopes[first + step] = scale.share_of(step, position);
      drift += slopes[first + step] * own[first + step];
    }
    return std::exp(drift);
  };
  const double row_drift = drift_along(row_scale_, work.rows, kFirstRowStep, kRowSteps);
  const double pair_drift =
      drift_along(length_scale_, work.length(), kFirstLengthStep, kLengthSteps);
  const double padding = nominal_.row * (work.padded_rows - work.rows) +
                         nominal_.pair * (work.padded_pairs - work.pairs);
  const std::array<double, kRates> terms{
      nominal_.call,
      nominal_.launch * work.launches,
      nominal_.item * work.items,
      nominal_.real_row * work.real_rows * row_drift,
      nominal_.row * work.rows * row_drift,
      nominal_.pair * work.pairs * pair_drift,
      candidates_[candidate].may_pad ? kUndeclaredPadding * std::max(padding, 0.0) : 0};
  for (size_t i = 0; i < kRates; ++i) prediction.value += slopes[i] = terms[i] * std::exp(own[i]);
  const double in_rows = slopes[3] + slopes[4];
  const double in_pairs = slopes[5];
  for (size_t i = kRates; i < kParameters; ++i)
    slopes[i] *= i < kFirstLengthStep ? in_rows : in_pairs;
  return prediction;
}

double CostModel::deviation_of(const Prediction& prediction) const {
  const Index first = first_of(prediction.candidate);
  const auto gradient = gradient_of(prediction);
  const auto covariance = matrix_of(covariance_, parameters_.size());
  return std::sqrt(
      std::max(gradient.dot(covariance.block<kOwn, kOwn>(first, first) * gradient), 0.0));
}

CostModel::Contrast CostModel::contrast(const Prediction& prediction,
                                        const Prediction* over) const {
  const auto covariance = matrix_of(covariance_, parameters_.size());
  const auto covariances_of = [&](const Prediction& one) -> VectorXd {
    return covariance.middleCols(first_of(one.candidate), kOwn) * gradient_of(one);
  };
  VectorXd covariances = covariances_of(prediction);
  if (over != nullptr) covariances -= covariances_of(*over);
  Contrast result{0, values_of(covariances)};
  const double variance =
      result.covariance_with(prediction) - (over != nullptr ? result.covariance_with(*over) : 0);
  result.deviation = std::sqrt(std::max(variance, 0.0));
  return result;
}

/// Twice the negative logarithm of the posterior, but for a constant.
double CostModel::penalty() const {
  const auto parameters = vector_of(parameters_);
  double sum = parameters.dot(matrix_of(prior_precision_, parameters_.size()) * parameters);
  for (const Observation& seen : observations_) {
    const double miss =
        std::abs(seen.log_cost - std::log(predict(seen.candidate, seen.work).value)) / noise_;
    sum += miss < kOutlier ? miss * miss : kOutlier * (2 * miss - kOutlier);
  }
  return sum;
}

/// Gauss-Newton, from where the last fit ended.
void CostModel::fit() {
  constexpr int kMostSteps = 30;
  constexpr double kSettled = 0.05;
  constexpr double kShortestStep = 1e-3;
  const auto prior = matrix_of(prior_precision_, parameters_.size());
  MatrixXd precision;
  double reached = penalty();
  for (int steps = 0; steps < kMostSteps; ++steps) {
    const VectorXd start = vector_of(parameters_);
    precision = prior;
    VectorXd pull = -(prior * start);
    for (const Observation& seen : observations_) {
      const Prediction prediction = predict(seen.candidate, seen.work);
      const double miss = seen.log_cost - std::log(prediction.value);
      const double weight = 1 / (noise_ * std::max(noise_, std::abs(miss) / kOutlier));
      const Index first = first_of(seen.candidate);
      const auto gradient = gradient_of(prediction);
      precision.block<kOwn, kOwn>(first, first).noalias() +=
          (weight * gradient) * gradient.transpose();
      pull.segment<kOwn>(first) += weight * miss * gradient;
    }
    VectorXd step = precision.llt().solve(pull);
    // A rate's effect is far from linear over more than a factor of e.
    step /= std::max(step.cwiseAbs().maxCoeff(), 1.0);
    const double before = reached;
    do {
      parameters_ = values_of(start + step);
      reached = penalty();
      step /= 2;
    } while (reached > before && step.norm() > kShortestStep);
    if (before - reached < kSettled) break;
  }
  covariance_ = values_of(inverse_of(precision));
}

void CostModel::observe(size_t candidate, const BatchWork& work, double cost) {
  observations_.push_back({candidate, work, std::log(cost)});
  fit();
  // What the fit has bent to meet is no evidence of the noise.
  double squares = kFirstNoiseWeight * kFirstNoise * kFirstNoise;
  double freedom = kFirstNoiseWeight;
  for (const Observation& seen : observations_) {
    const Prediction prediction = predict(seen.candidate, seen.work);
    squares += std::pow(
        std::min(std::abs(seen.log_cost - std::log(prediction.value)), 2 * kOutlier * noise_), 2);
    freedom += std::max(1 - std::pow(deviation_of(prediction) / noise_, 2), 0.0);
  }
  noise_ = std::max(std::sqrt(squares / freedom), kLeastNoise);
}

}  // namespace jagbench::advise
