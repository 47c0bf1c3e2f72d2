#include "harness/model/catalog.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "harness/model/text/numbers.h"
#include "impl/core/error.h"
#include "impl/core/random.h"

namespace jagbench {

std::string digest_of_file(const std::string& path) {
  std::error_code error;
  if (std::filesystem::exists(path, error) && !std::filesystem::is_regular_file(path, error))
    refuse("it is not a file");
  const std::ifstream file(path, std::ios::binary);
  if (!file) refuse("cannot read it: {}", std::strerror(errno));
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return hex_of(stable_hash(bytes.view()));
}

}  // namespace jagbench
