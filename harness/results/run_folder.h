#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harness/text/json_fwd.h"

namespace jagbench {

inline constexpr int kResultsFormat = 1;
inline constexpr const char* kHeaderFile = "run.json";
inline constexpr const char* kResultsFile = "results.jsonl";

/// A run's folder, locked against other sweeps while this lives.
class RunFolder {
 public:
  /// Starts a run described by `header`, or takes up one that was left. Refuses, touching nothing,
  /// a folder whose run has another `plan`, build or machine, or is still being written.
  RunFolder(std::filesystem::path folder, const Json& header);

  /// Calls `visit` for each cell that the folder holds.
  void for_each_record(const std::function<void(const Json&)>& visit) const;

  /// In one write, so that a problem's cells land together.
  void append(const std::vector<Json>& records);

 private:
  class Descriptor {
   public:
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    void open(const std::filesystem::path& path, int flags);
    void write(std::string_view text) const;
    int number() const { return number_; }

   private:
    std::filesystem::path path_;
    int number_ = -1;
  };

  void start(const Json& header) const;
  void take_up(const Json& header) const;
  void write_header(const Json& header) const;
  /// Returns how many bytes are whole lines.
  uintmax_t read_records(const std::function<void(const Json&)>& visit) const;

  std::filesystem::path folder_;
  Descriptor lock_;
  Descriptor results_;
};

}  // namespace jagbench
