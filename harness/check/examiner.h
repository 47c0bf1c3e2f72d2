#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/check/case.h"
#include "harness/worker/worker.h"

namespace jagbench {

/// Puts cases to backends in a worker, which it replaces whenever one crashes or hangs. It must
/// stay on one thread, since its worker dies with the thread that started it.
class Examiner {
 public:
  explicit Examiner(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  /// The case for the calls of `examine` that follow.
  void take(const GeneratedCase& generated);
  void take_stored(const std::string& json);

  /// A crash or a hang is a failure, with its trial like any other.
  Verdict examine(const std::string& backend, const std::vector<Trial>& trials);

  /// Whether the last verdict was that of a hang.
  bool timed_out() const { return timed_out_; }

 private:
  Verdict ask(const std::string& backend, const std::vector<Trial>& trials);

  double timeout_seconds_;
  std::string load_request_;
  bool loaded_ = false;
  bool timed_out_ = false;
  std::optional<Worker> worker_;
};

}  // namespace jagbench
