#pragma once

#include <string>
#include <string_view>
#include "harness/cli/commands.h"
#include "harness/supervisor/plan/spec_file.h"

namespace jagbench {

/// A refusal after which no output may be written, not even to say why.
struct OverwriteRefusal : InputError {
  using InputError::InputError;
};

/// Throws OverwriteRefusal if an output flag names one of the command's inputs, a stored run's file
/// or another output, by any path or link. Every command passes it before it starts. One that has a
/// spec calls it again once that is read, for the size files that the spec names.
void require_no_overwrite(const Invocation& invocation, const SpecText& spec = {});

/// Leaves what the file holds, and does not create it.
void require_writable(std::string_view flag, const std::string& path);
void write_output(std::string_view flag, const std::string& path, const std::string& text);

}  // namespace jagbench
