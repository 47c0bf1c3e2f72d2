#include "harness/results/machine.h"

#include <unistd.h>

#include <fstream>

#include "suites/tests/support.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

class FreeMemory : public testing::Test {
 protected:
  void SetUp() override { write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"); }
  void TearDown() override { fs::remove_all(root_); }
  void write(const fs::path& path, const char* text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  fs::path root_ = fs::temp_directory_path() / fmt::format("jagbench-root-{}", getpid());
};

TEST_F(FreeMemory, IsWhatTheKernelCallsAvailable) { EXPECT_EQ(free_memory_bytes(root_), 8192000); }

TEST_F(FreeMemory, RespectsTheLimitOfAnEnclosingCgroup) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n");
  EXPECT_EQ(free_memory_bytes(root_), 4000);
}

TEST_F(FreeMemory, RespectsAVersion1Cgroup) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/box\n4:memory:/box\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(free_memory_bytes(root_), 7000);
}

}  // namespace
}  // namespace jagbench
