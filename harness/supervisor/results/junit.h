#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jagbench {

struct JUnitCase {
  enum class Result : uint8_t { passed, failed, skipped };

  std::string suite;
  std::string group;  ///< JUnit's class name.
  std::string name;
  Result result;
  std::string message;
  std::string detail;
};

/// JUnit XML, well-formed whatever the texts hold. Cases of one suite are put together.
std::string junit_xml(const std::vector<JUnitCase>& cases);

}  // namespace jagbench
