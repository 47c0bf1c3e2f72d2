#include "harness/supervisor/results/stored_sizes.h"

#include "harness/supervisor/results/open_file.h"
#include "harness/supervisor/sizes/plain_sizes.h"
#include "impl/core/error.h"

namespace jagbench {

namespace fs = std::filesystem;

void store_sizes(const SizeSource& source, const fs::path& run) {
  if (source.kind() != "file") return;
  const fs::path file = run / source.stored_path();
  // The path holds the digest of the sizes, so a file that is there has them already.
  if (std::error_code error; fs::exists(file, error)) return;
  open_folder(file.parent_path());
  replace_file(file, [&](const OpenFile& draft) {
    draft.write(plain_header(*source.stored().kind));
    write_plain_rows(source.stored(), [&](std::string_view rows) { draft.write(rows); });
  });
}

StoredSizes store_sizes(const Plan& plan, const fs::path& run) {
  StoredSizes paths;
  for (const std::string& name : plan.source_names()) {
    const SizeSource& source = plan.source(name);
    store_sizes(source, run);
    if (source.kind() == "file") paths[name] = source.stored_path();
  }
  return paths;
}

void copy_stored_sizes(const fs::path& from, const fs::path& to) {
  using enum fs::copy_options;
  std::error_code error;
  if (!fs::is_directory(from / kSizesFolder, error) || fs::equivalent(from, to, error)) return;
  fs::copy(from / kSizesFolder, to / kSizesFolder, recursive | overwrite_existing | skip_symlinks,
           error);
  if (error) refuse("cannot copy the sizes in {}: {}", quote(from.string()), error.message());
}

}  // namespace jagbench
