#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/results/run_folder.h"

namespace jagbench {

/// The shards of one sweep, joined into the run that one machine would have made of it.
class Merger {
 public:
  /// Reads them all. Refuses runs of different sweeps, builds or hardware.
  explicit Merger(const std::vector<std::string>& folders);

  /// For the merged run.
  const Json& header() const { return header_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// What `folder` holds counts as one more shard, the last.
  void write_into(RunFolder& folder);
  /// After that: which shards are missing or unfinished. Empty if the run is whole.
  const std::string& gaps() const { return gaps_; }

 private:
  struct Source {
    std::string folder;
    Json shard;
    bool finished;
  };
  /// One problem's cells, which all come from one run.
  struct Cells {
    std::vector<std::string> lines{};
    size_t settled = 0;
    bool has_wrong = false;
  };

  /// Of two runs of a problem, one with a wrong result wins, then the fuller, then the first.
  void offer(const std::vector<Json>& records, const std::string& folder);
  std::string describe_gaps(size_t cells) const;

  Json header_;
  std::vector<Source> sources_;
  std::vector<std::string> warnings_;
  std::vector<Cells> problems_;
  std::map<std::string, size_t> positions_;
  std::string gaps_;
};

}  // namespace jagbench
