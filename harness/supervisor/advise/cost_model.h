#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/batch_work.h"

namespace jagbench::advise {

/// Predicts each candidate's time or memory on any batch, from the batches that were measured.
///
/// A cost is a sum over the kinds of work in UnitCosts. The rate for rows may drift as a batch
/// outgrows the caches, and the rate for pairs as items grow longer. All rates are fitted as
/// logarithms, under a Gaussian prior that ties them to their nominal values and to those of the
/// other candidates. So what one candidate shows of long items tells of the rest too, and the
/// posterior says how far each prediction can be trusted.
class CostModel {
 public:
  /// One for each of UnitCosts, and one for padding that a layout does not declare.
  static constexpr size_t kRates = 7;
  static constexpr size_t kRowSteps = 16;
  static constexpr size_t kLengthSteps = 6;
  /// For each candidate.
  static constexpr size_t kParameters = kRates + kRowSteps + kLengthSteps;

  /// Of one candidate, on one batch or on many together.
  struct Prediction {
    size_t candidate = 0;
    double value = 0;
    /// Of the value, by each of the candidate's parameters.
    std::array<double, kParameters> slopes{};

    void add(const Prediction& other, double times);
  };

  /// The logarithm of a prediction, or of the ratio of two.
  struct Contrast {
    double deviation = 0;
    /// Its covariance with each parameter.
    std::vector<double> covariances{};

    double covariance_with(const Prediction& other) const;
  };

  /// The rates drift between the sizes of `smallest` and `largest`, and are constant beyond.
  CostModel(const UnitCosts& nominal, std::vector<Candidate> candidates, const BatchWork& smallest,
            const BatchWork& largest);

  /// Fits the model again. `cost` must be above 0.
  void observe(size_t candidate, const BatchWork& work, double cost);

  Prediction predict(size_t candidate, const BatchWork& work) const;
  /// The standard deviation of its logarithm.
  double deviation_of(const Prediction& prediction) const;
  Contrast contrast(const Prediction& prediction, const Prediction* over = nullptr) const;
  /// That of one measurement about the fit.
  double noise() const { return noise_; }

 private:
  struct Observation {
    size_t candidate;
    BatchWork work;
    double log_cost;
  };
  /// Even steps in the logarithm of a size.
  struct Scale {
    Scale(double least, double most, size_t most_steps);
    /// How much of a step lies between the scale's middle and `position`, with its sign.
    double share_of(size_t step, double position) const;
    double position_of(double size) const;

    double first_octave;
    double octaves_a_step;
    double middle;
  };

  void set_prior();
  double penalty() const;
  void fit();

  UnitCosts nominal_;
  std::vector<Candidate> candidates_;
  Scale row_scale_;
  Scale length_scale_;
  std::vector<Observation> observations_;
  std::vector<double> parameters_;
  /// Both are square, in the order of the parameters.
  std::vector<double> prior_precision_;
  std::vector<double> covariance_;
  double noise_;
};

}  // namespace jagbench::advise
