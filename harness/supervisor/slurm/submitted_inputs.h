#pragma once

#include <filesystem>

#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/plan/spec_file.h"

namespace jagbench::slurm {

/// What a sweep's files held when it was submitted, since they may be edited while its jobs wait.
/// The jobs run the spec as it was, and refuse other sizes or plug-ins.
class SubmittedInputs {
 public:
  /// `plugins` are as in a run's header.
  SubmittedInputs(const SpecText& spec, const Plan& plan, const Json& plugins);
  explicit SubmittedInputs(const std::filesystem::path& file);

  void save(const std::filesystem::path& file) const;
  /// `name` is the job's operand.
  SpecText spec(const std::string& name) const;
  void require_unchanged_in(const SubmittedInputs& now) const;

 private:
  Json json_;
};

}  // namespace jagbench::slurm
