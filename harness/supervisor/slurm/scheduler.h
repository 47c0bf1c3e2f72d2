#pragma once

#include <string>
#include <vector>

// Slurm's commands. Each is run without a shell.
namespace jagbench::slurm {

/// As `sbatch --parsable` prints it: a number, and perhaps a semicolon and a cluster's name.
using JobId = std::string;

inline std::string number_of(const JobId& job) { return job.substr(0, job.find(';')); }

/// Empty if sbatch named none, in which case the job is on this machine's own cluster.
inline std::string cluster_of(const JobId& job) {
  return number_of(job) == job ? "" : job.substr(job.find(';') + 1);
}

/// Refuses, with sbatch's own words, a job that it does not take.
JobId submit(const std::vector<std::string>& options, const std::string& script);
void cancel(const JobId& job);

/// Of the jobs or their tasks that have not ended, each one's state, as in "running" or "pending
/// (Resources)". Refuses if the controller does not answer.
std::vector<std::string> states_of(const std::vector<JobId>& jobs);

}  // namespace jagbench::slurm
