#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <cstdint>
#include "harness/cli/commands.h"
#include "harness/model/result.h"
#include "harness/model/run_header.h"
#include "harness/supervisor/advise/advice.h"
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/model_runner.h"
#include "harness/supervisor/sizes/size_source.h"

namespace jagbench {

/// What `advise` is asked about, as the flags describe it: an op or a model, and the data.
class AdviceSubject {
 public:
  virtual ~AdviceSubject() = default;

  virtual advise::BatchRunner& runner() = 0;
  const advise::Dataset& dataset() const { return dataset_.value(); }
  const Axes& axes() const { return axes_; }
  /// The items in a batch of the user's own.
  int64_t batch() const { return axes_.batch.items.value_or(dataset().size()); }
  const std::string& baseline() const { return baseline_; }

  /// Adds what only this kind of subject has.
  virtual void complete(advise::Advice& advice) const = 0;
  virtual advise::WayCode code_of(const std::string& backend) = 0;
  /// Writes the run's folder.
  virtual void keep(const std::string& folder, const Json& advice) const = 0;
  /// Whether the command fails because that backend was left out.
  virtual bool fails_for(const Cell& rejected) const = 0;
  /// Refuses advice that would look as if something had lost which never ran.
  virtual void require_all_measured(const advise::Advice& /*advice*/) const {}

 protected:
  /// `sizes` are those of `source`, or a batch that it has generated. It prints the source's notes.
  void set_data(const SizeSource& source, BatchSizes sizes);

  Axes axes_;
  std::string baseline_;

 private:
  std::optional<advise::Dataset> dataset_;
};

/// The arguments must outlive the subject.
std::unique_ptr<AdviceSubject> op_subject(const Catalog& catalog, const Invocation& invocation);
std::unique_ptr<AdviceSubject> model_subject(const Catalog& catalog, const Invocation& invocation);

/// Refuses flags that have no sizes, or that have a list where `advise` takes one value.
Overrides advice_flags(const Catalog& catalog, const Invocation& invocation);

/// Stores `advice` in the header, and starts a run of that in the folder.
void keep_advice(const std::string& folder, RunHeader header, const Json& advice,
                 const std::vector<Result>& results);

}  // namespace jagbench
