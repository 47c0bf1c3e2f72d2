#include "harness/cli/output_file.h"

#include <cstring>
#include <filesystem>
#include <fstream>

#include "impl/core/error.h"

namespace jagbench {
namespace {

[[noreturn]] void refuse_output(std::string_view flag, const std::string& path) {
  refuse("{}: cannot write {}: {}", flag, quote(path), std::strerror(errno));
}

}  // namespace

void require_writable(std::string_view flag, const std::string& path) {
  namespace fs = std::filesystem;
  if (path.empty()) return;
  std::error_code error;
  const bool existed = fs::exists(fs::symlink_status(path, error));
  if (!std::ofstream(path, std::ios::app)) refuse_output(flag, path);
  if (!existed) fs::remove(path, error);
}

void write_output(std::string_view flag, const std::string& path, const std::string& text) {
  if (!path.empty() && !(std::ofstream(path) << text << std::flush)) refuse_output(flag, path);
}

}  // namespace jagbench
