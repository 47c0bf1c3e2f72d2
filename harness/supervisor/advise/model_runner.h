#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/axes.h"
#include "harness/model/spec.h"
#include "harness/model/text/record.h"
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench::advise {

// The JSON library looks for them in the namespace of each record.
using jagbench::from_json;
using jagbench::to_json;

/// What a way of running a model needs in the module that `--code` writes.
struct WayCode {
  Names imports;
  std::string code;
  JAGBENCH_RECORD(WayCode, imports, code)
};

/// Whether a way keeps items apart. docs/leaks.md describes the members.
struct Isolation {
  std::string way;
  std::string how;
  std::string verdict;
  std::optional<std::string> through;
  std::optional<double> difference;
  std::string reason;
  JAGBENCH_RECORD(Isolation, way, how, verdict, through, difference, reason)
};

/// A user's model, in a Python process that runs impl/python/jagbench/_models.
class ModelRunner final : public BatchRunner {
 public:
  /// Loads the model, and refuses one that cannot be used. Of `axes` it takes the device, dtype,
  /// pass, threads and seed.
  ModelRunner(std::string model, Axes axes, const Settings& settings);

  /// Whether the model is a user's own Python file, and not one of Hugging Face's.
  bool is_users_file() const { return model_.ends_with(".py"); }

  /// Makes those of its ways the candidates.
  void choose_among(const Names& ways);

  const Subject& subject() const override { return subject_; }
  /// Against the items run alone.
  std::vector<Cell> check(const BatchSizes& batch, bool is_shortened) override;
  Cell time(const BatchSizes& batch, const std::string& backend) override;
  /// Some of the batch's items are run alone to compare with.
  Cell confirm(const BatchSizes& batch, const std::string& backend) override;
  std::optional<int64_t> dry_run(const BatchSizes& /*batch*/,
                                 const std::string& /*backend*/) override {
    return std::nullopt;
  }

  struct Way {
    std::string name;
    std::string layout;
    std::optional<std::string> unsupported;
    JAGBENCH_RECORD(Way, name, layout, unsupported)
  };
  /// A way that `jagbench leaks` tries: one of the above, or one that is usual and may well leak.
  struct Packing {
    std::string name;
    std::string how;
    JAGBENCH_RECORD(Packing, name, how)
  };
  struct Description {
    std::optional<std::string> refusal;
    std::optional<int64_t> max_length;
    /// The path of a tokenizer.json.
    std::optional<std::string> tokenizer;
    double weight_bytes = 0;
    /// These three are rough.
    double flops_a_row = 0;
    double flops_a_pair = 0;
    double bytes_a_row = 0;
    std::optional<int64_t> gpu_free_bytes;
    Entries<std::string> versions;
    std::vector<Way> ways;
    std::vector<Packing> packings;
    JAGBENCH_RECORD(Description, refusal, max_length, tokenizer, weight_bytes, flops_a_row,
                    flops_a_pair, bytes_a_row, gpu_free_bytes, versions, ways, packings)
  };
  const Description& description() const { return description_; }
  WayCode code_of(const std::string& way);
  Isolation isolation_of(const Packing& packing);

 private:
  /// Loads the model again if a way has killed the last worker. Throws WorkerFailure.
  Worker& worker();
  template <class Request>
  Cell run(const Request& request);

  std::string model_;
  Axes axes_;
  double timeout_;
  std::optional<Worker> worker_;
  Description description_;
  Subject subject_;
  /// By way, the batches whose peak has been read.
  std::map<std::string, std::vector<BatchWork>> with_peaks_;
};

}  // namespace jagbench::advise
