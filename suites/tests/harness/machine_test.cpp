#include "harness/model/machine.h"

#include <unistd.h>

#include <fstream>

#include "impl/kernels/cpu/cache.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

class MadeUpSystem : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }
  void write(const fs::path& path, const char* text) const {
    fs::create_directories((root_ / path).parent_path());
    std::ofstream(root_ / path) << text;
  }

  fs::path root_ = fs::temp_directory_path() / fmt::format("jagbench-root-{}", getpid());
};

class FreeMemory : public MadeUpSystem {
  void SetUp() override { write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"); }
};

TEST_F(FreeMemory, IsWhatTheKernelCallsAvailable) { EXPECT_EQ(free_memory_bytes(root_), 8192000); }

TEST_F(FreeMemory, RespectsTheLimitOfAnEnclosingCgroup) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon_thp 7\nanon 1000\nfile 3000\n");
  EXPECT_EQ(free_memory_bytes(root_), 4000);
}

TEST_F(FreeMemory, RespectsACgroupWithColonsInItsPath) {
  write("proc/self/cgroup", "0::/system.slice/pod.slice:cri-containerd:4f2a\n");
  write("sys/fs/cgroup/system.slice/pod.slice:cri-containerd:4f2a/memory.max", "6000\n");
  EXPECT_EQ(free_memory_bytes(root_), 6000);
}

TEST_F(FreeMemory, RespectsAVersion1Cgroup) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/box\n4:memory:/box\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  EXPECT_EQ(free_memory_bytes(root_), 7000);
}

using CpuName = MadeUpSystem;

TEST_F(CpuName, IsTheModelOrElseTheArchitecture) {
  EXPECT_EQ(cpu_name("x86_64", root_), "x86_64");
  write("proc/cpuinfo", "processor\t: 0\nmodel\t\t: 1\nmodel name\t: AMD EPYC 7B13\n");
  EXPECT_EQ(cpu_name("x86_64", root_), "AMD EPYC 7B13");
}

TEST_F(CpuName, TellsArmCoresApart) {
  write("proc/cpuinfo", "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c\n");
  EXPECT_EQ(cpu_name("aarch64", root_), "aarch64 (implementer 0x41, part 0xd0c)");
  write("proc/cpuinfo",
        "model name\t: ARMv8 Processor rev 1 (v8l)\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n");
  EXPECT_EQ(cpu_name("aarch64", root_), "aarch64 (implementer 0x41, part 0xd40)");
}

using Caches = MadeUpSystem;

TEST_F(Caches, AreTheLargestLevelAndCountedOnceForTheCoresThatShareOne) {
  EXPECT_EQ(cpu::last_level_caches({0}, root_).bytes, std::nullopt);
  for (int core = 0; core < 4; ++core) {
    const fs::path cache = fmt::format("sys/devices/system/cpu/cpu{}/cache", core);
    write(cache / "index0/size", "48K\n");
    write(cache / "index0/shared_cpu_list", std::to_string(core).c_str());
    write(cache / "index1/size", "32768K\n");
    write(cache / "index1/shared_cpu_list", core < 2 ? "0-1\n" : "2-3\n");
  }
  EXPECT_EQ(cpu::last_level_caches({0, 1}, root_).bytes, 32 << 20);
  EXPECT_EQ(cpu::last_level_caches({0, 1}, root_).count, 1);
  EXPECT_EQ(cpu::last_level_caches({0, 1, 3}, root_).count, 2);
}

}  // namespace
}  // namespace jagbench
