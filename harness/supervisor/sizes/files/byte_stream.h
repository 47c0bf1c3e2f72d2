#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace jagbench {

/// The bytes of a file or of standard input, unpacked if they are gzip.
class ByteStream {
 public:
  explicit ByteStream(const std::string& path);

  /// The first few bytes, for telling formats apart. `read` gives them too.
  std::string_view start() const { return start_; }
  /// On disk; 0 for a pipe.
  int64_t stored_size() const { return stored_size_; }

  /// Fills the buffer, and falls short only at the end.
  size_t read(char* buffer, size_t size);

 private:
  size_t read_file(char* buffer, size_t size);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string start_;
  size_t start_given_ = 0;
  int64_t stored_size_ = 0;
  int64_t bytes_read_ = 0;
};

enum class ByteOrder { little, big };

/// The unsigned number that up to eight bytes spell.
inline uint64_t unsigned_of(std::string_view bytes, ByteOrder order) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[order == ByteOrder::big ? i : bytes.size() - 1 - i];
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return value;
}

}  // namespace jagbench
