#include "harness/cli/cli.h"

int main(int argc, char** argv) { return jagbench::run_cli({argv, argv + argc}, {}); }
