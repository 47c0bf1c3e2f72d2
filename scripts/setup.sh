# shellcheck shell=bash
# Finds, installs and builds what the other scripts need. They source it; all that it says goes to
# standard error, so that their standard output stays the program's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv="$root/build/venv"

# Each is "Debian package|how to tell that it is there|what it is".
# shellcheck disable=SC2034 # The scripts choose among these.
{
  build_needs=(
    "g++|has_compiler|a C++20 compiler with OpenMP"
    "cmake|has_command cmake|CMake"
    "ninja-build|has_command ninja|Ninja"
    "libhwy-dev|has_header hwy/highway.h|Highway"
    "libeigen3-dev|has_header eigen3/Eigen/Core|Eigen"
    "libdlpack-dev|has_header dlpack/dlpack.h|DLPack"
    "libfmt-dev|has_header fmt/core.h|fmt"
    "nlohmann-json3-dev|has_header nlohmann/json.hpp|nlohmann_json"
    "libcli11-dev|has_header CLI/CLI.hpp|CLI11"
    "libbenchmark-dev|has_header benchmark/benchmark.h|Google Benchmark"
    "libboost-dev|has_header boost/math/distributions/normal.hpp|Boost's headers"
    "python3-venv|has_python|Python 3.10 or newer, with venv"
  )
  test_needs=(
    "ccache|has_command ccache|ccache"
    "libgtest-dev|has_header gtest/gtest.h|GoogleTest"
    "libgmock-dev|has_header gmock/gmock.h|GoogleMock"
    "python3-dev|has_python_headers|Python's headers"
    "libboost-context-dev|has_boost_context|Boost.Context"
  )
  # Without these, their tests are skipped.
  optional_test_needs=(
    "chromium|has_command chromium|Chromium"
    "munge|has_daemon munged|MUNGE"
    "slurmctld|has_daemon slurmctld|Slurm's controller"
    "slurmd|has_daemon slurmd|Slurm's node daemon"
    "slurm-client|has_command sbatch|Slurm's commands"
  )
  arm_needs=(
    "g++-aarch64-linux-gnu|has_command aarch64-linux-gnu-g++|a cross compiler for aarch64"
    "qemu-user|has_command qemu-aarch64|QEMU's user-mode emulator"
  )
  lint_needs=(
    "git|has_command git|git"
    "clang-22|has_command clang++-22|Clang 22"
    "libomp-22-dev|has_clang_openmp|Clang 22's OpenMP"
    "clang-format|has_command clang-format|clang-format"
    # Earlier versions search the system's headers too, and take five times as long.
    "clang-tidy-22|has_command clang-tidy-22|clang-tidy 22"
    "clang-tools-22|has_command clang-scan-deps-22|clang-scan-deps 22"
    "shellcheck|has_command shellcheck|ShellCheck"
  )
}

say() { printf '%s\n' "$@" >&2; }

has_command() { command -v "$1" >/dev/null; }
has_daemon() { has_command "$1" || [[ -x /usr/sbin/$1 ]]; }
has_compiler() { has_command "${CXX:-c++}"; }
has_clang_openmp() { clang++-22 -fopenmp -E -x c++ - <<<'#include <omp.h>' &>/dev/null; }
has_python() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; }
has_python_headers() {
  [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))' 2>/dev/null)/Python.h ]]
}

has_header() { has_installed "include/$1"; }
has_boost_context() { has_installed 'lib*/libboost_context.so' || has_installed 'lib/*/libboost_context.so'; }

# $1 is a pattern under an installation prefix.
has_installed() {
  local prefix prefixes
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:/usr/local:/usr"
  for prefix in "${prefixes[@]}"; do
    [[ -n $prefix ]] && compgen -G "$prefix/$1" >/dev/null && return
  done
  return 1
}

# CMake does not look in a conda environment by itself. One without our libraries, such as an
# always-active base, is left out: its other libraries would be mixed with the system's.
in_our_conda_environment() { [[ -e ${CONDA_PREFIX:-/nonexistent}/include/hwy/highway.h ]]; }
if in_our_conda_environment; then
  export CMAKE_PREFIX_PATH="$CONDA_PREFIX${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
fi

# Sets `missing_packages` and `missing_things` from the needs given.
find_missing() {
  local need package probe thing
  missing_packages=()
  missing_things=()
  for need in "$@"; do
    IFS='|' read -r package probe thing <<<"$need"
    $probe && continue
    missing_packages+=("$package")
    missing_things+=("  $thing (Debian and Ubuntu: $package)")
  done
}

give_up() {
  say "Missing:" "${missing_things[@]}" "" "$1" \
    "Without root, or on another system, conda-forge has it all:" \
    "  conda env create -f environment.yml && conda activate jagbench"
  exit 2
}

ensure_packages() {
  find_missing "$@"
  ((${#missing_packages[@]})) || return 0
  has_command apt-get || give_up "There is no apt-get here to install them with."
  local as_root=()
  if (($(id -u) != 0)); then
    has_command sudo || give_up "Installing them needs root, and there is no sudo."
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]}${as_root[*]:+ }apt-get: ${missing_packages[*]}"
  if ((${#as_root[@]})); then sudo true || give_up "Installing them needs root."; fi
  # One unreachable repository fails the update, though the packages may be in another.
  "${as_root[@]}" apt-get update -qq >&2 || true
  # A cross compiler conflicts with gcc-multilib, which apt would otherwise remove without asking.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove "${missing_packages[@]}" >&2 ||
    give_up "apt-get could not install them. It takes Debian 12, Ubuntu 24.04 or newer."
  hash -r
  find_missing "$@"
  ((${#missing_packages[@]} == 0)) || give_up "They are still not found after installing."
}

# Prints the folder that all clones share for what is slow to make: compiled objects, Python
# environments and the linters' verdicts. Deleting it costs only time.
cache_folder() {
  local folder=${XDG_CACHE_HOME:-~/.cache}/jagbench
  # In a container or on a compute node, the home folder may be read-only.
  if ! mkdir -p "$folder" 2>/dev/null || [[ ! -w $folder ]]; then
    folder=$root/build/cache
    mkdir -p "$folder"
  fi
  printf '%s\n' "$folder"
}

# Runs a command that installs into the folder $1, once no other clone is installing there.
with_lock() {
  {
    # Some network file systems have no locks.
    flock 9 2>/dev/null || true
    "${@:2}"
  } 9>"$1.lock"
}

# Prints a digest of python3 and of the files given, to name a virtual environment by. One breaks
# when its interpreter changes.
python_digest() {
  {
    python3 -c 'import sys; print(sys.base_prefix, sys.version)'
    cat "$@"
  } | sha256sum | cut -c 1-12
}

install_python_packages() {
  local stamp="$venv/$1.installed" wanted options=()
  wanted=$(cat "$root"/reports/requirements*.txt)
  if ! "$venv/bin/python" -m pip --version &>/dev/null; then
    # A conda environment has the packages already, and may have no network.
    in_our_conda_environment && options=(--system-site-packages)
    python3 -m venv --clear "${options[@]}" "$venv" >&2
  fi
  [[ -e $stamp && $(<"$stamp") == "$wanted" ]] && return
  say "Installing reports/$1 into $venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/reports/$1" >&2
  printf '%s\n' "$wanted" >"$stamp"
}

# $1 is a requirements file in reports/. build/venv becomes a link to the cache's environment for
# these requirements, unless it is a real folder, which may hold its owner's packages.
ensure_python_packages() {
  local link=$root/build/venv
  if [[ -L $link || ! -e $link ]]; then
    # pip writes the path that it is run by into scripts, so that must not be a clone's.
    venv=$(cache_folder)/venv-$(python_digest "$root"/reports/requirements*.txt)
    mkdir -p "$root/build"
    [[ $(readlink "$link") == "$venv" ]] || ln -sfn "$venv" "$link"
  fi
  with_lock "$venv" install_python_packages "$1"
}

# Debian has no actionlint, so it comes from conda-forge. Fails if nothing here can install from there.
ensure_actionlint() {
  local prefix installer
  prefix=$(cache_folder)/actionlint
  PATH="$PATH:$prefix/bin"
  has_command actionlint && return
  installer=$(type -P micromamba mamba conda | head -n 1) || true
  if [[ -z $installer ]]; then
    say "The workflows are not checked: install actionlint, or micromamba or conda to fetch it."
    return 1
  fi
  say "Installing actionlint into $prefix"
  with_lock "$prefix" \
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge actionlint >&2 || exit 2
}

# Unpacks into the folder $1 the arm64 builds of the libraries that are more than headers. apt works
# on lists of its own, so this needs no root and the system gains no second architecture.
unpack_arm_libraries() {
  [[ -d $1 ]] && return
  local work=$1.partial package
  # A pattern, since the name of a shared library's package has its version in it.
  local wanted='?source-package("^(highway|fmtlib|benchmark|googletest)$") ?name(^lib) ?architecture(arm64) !?name("-(doc|tools)$")'
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
    -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
    -o Acquire::Languages=none)
  say "Unpacking the arm64 libraries into $1"
  rm -rf "$work"
  mkdir -p "$work/lists/partial"
  # As above, one unreachable repository need not matter.
  "${apt[@]}" update >&2 || true
  (cd "$work" && "${apt[@]}" download "$wanted" >&2) || true
  if ! compgen -G "$work/libhwy-dev_*.deb" >/dev/null; then
    say "apt could not fetch them. Its sources must have arm64 packages, as Debian's do."
    exit 2
  fi
  for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
  mv "$work/root" "$1"
  rm -rf "$work"
}

# build/arm-libraries becomes a link to the cache's copy for this cross compiler.
ensure_arm_libraries() {
  local folder
  folder=$(cache_folder)/arm-libraries-$(aarch64-linux-gnu-g++ -dumpfullversion)
  with_lock "$folder" unpack_arm_libraries "$folder"
  mkdir -p "$root/build"
  ln -sfn "$folder" "$root/build/arm-libraries"
}

# $1 is a preset of CMakePresets.json.
configure() {
  local log
  log=$(cd "$root" && cmake --preset "$1" 2>&1) || {
    say "$log" "" "CMake failed. environment.yml lists a set of dependencies that works."
    exit 2
  }
}

# $1 is a preset, $2 its folder under the root, and $3 a target if not all are wanted.
build() {
  configure "$1"
  cmake --build "$root/$2" --target "${3:-all}" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
}

# Whether a command with these arguments needs the CUDA module, which nearly doubles a build. A
# cluster's login node builds for nodes that have GPUs, and a module that is there must not go stale.
wants_cuda_module() {
  [[ -e /dev/nvidiactl || -e $root/build/lib/libjagbench_cuda.so || $* == *cuda* ]] ||
    has_command nvidia-smi || has_command sbatch
}
