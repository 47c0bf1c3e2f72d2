#pragma once

#include <string>

namespace jagbench {

/// The JSON Schema of a "spec" or a "result", made from the tables of axes, settings and fields.
/// The files in schemas/ are this text, for editors and for readers without the program.
std::string schema_text(const std::string& name);

}  // namespace jagbench
