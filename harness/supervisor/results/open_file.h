#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

// Writing that survives a kill or a full disk. Whatever fails is refused, with the path and cause.
namespace jagbench {

class OpenFile {
 public:
  /// With the flags of `open`.
  OpenFile(std::filesystem::path path, int flags);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  /// Until it is closed. False only if another has the lock, and not on a file system without any.
  bool try_lock() const;
  void write(std::string_view text) const;
  void truncate(uintmax_t bytes) const;
  /// A network file system may tell of a full disk only here.
  void sync() const;

 private:
  std::filesystem::path path_;
  int number_;
};

/// Makes it if need be.
OpenFile open_folder(const std::filesystem::path& path);

/// The file is at every moment either as it was or complete.
void replace_file(const std::filesystem::path& path,
                  const std::function<void(const OpenFile& draft)>& fill);
void replace_file(const std::filesystem::path& path, std::string_view text);

}  // namespace jagbench
