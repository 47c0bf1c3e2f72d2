#pragma once

#include <string>

#include "harness/model/spec.h"
#include "harness/supervisor/sizes/batch_sizes.h"

namespace jagbench {

struct SizeFile {
  BatchSizes sizes;
  /// What was chosen or passed over, which the user should hear of.
  Names notes{};
  /// Whether they are the lengths of texts.
  bool of_texts = false;
};

/// Whether `path` stands for standard input: it is "-", and no file has that name.
bool is_standard_input(const std::string& path);

/// Whether `path` has wildcards, and is not itself the name of a file.
bool is_glob(const std::string& path);

/// For messages.
std::string printable_name(const std::string& path);

/// Reads a file, a folder, a glob or standard input, as docs/size-files.md describes. Columns
/// without names are taken for the sides of `expected`, but for queries and keys only if `column`
/// asks for two, since those ops take lengths too. It leaves `max_length` to the caller.
SizeFile read_size_file(const std::string& path, const Settings& settings,
                        const ItemKind& expected);

}  // namespace jagbench
