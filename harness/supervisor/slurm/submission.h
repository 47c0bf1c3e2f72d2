#pragma once

#include "harness/supervisor/slurm/job_scripts.h"
#include "harness/supervisor/slurm/scheduler.h"
#include "harness/supervisor/slurm/submitted_inputs.h"

namespace jagbench::slurm {

struct Submission {
  JobId array;
  JobId merge;
  /// False if an earlier command's jobs were still queued or running.
  bool is_new = true;
};

/// Submits a task for each shard, and a job that merges them once all have ended. `plan` is the
/// sweep's digest, and `options` are the user's for sbatch. Refuses, touching nothing, a folder of
/// another sweep or build.
Submission submit_sweep(const Sweep& sweep, const std::string& plan, const SubmittedInputs& inputs,
                        const std::vector<std::string>& options);

/// The files that a submission and its jobs replace in the run's folder, other than the run's own.
std::vector<std::filesystem::path> files_written_in(const std::filesystem::path& out);

/// Whether jobs were submitted to make a run there, and have not yet merged any of it.
bool awaits_jobs(const std::filesystem::path& out);

}  // namespace jagbench::slurm
