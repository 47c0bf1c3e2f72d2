#include <jagbench/abi.h>

const JagbenchPlugin* jagbench_plugin() {
  static const JagbenchPlugin plugin{JAGBENCH_ABI_VERSION + 1, 1, nullptr};
  return &plugin;
}
