# shellcheck shell=bash
# Sourced by each command: names any prerequisite that is missing, then runs a module of ci/tooling.

launch() {
  local module=$1 missing=()
  shift

  command -v "${CXX:-c++}" >/dev/null || missing+=("a C++ compiler: ${CXX:-c++} was not found (CXX names another)")

  local cmake_version
  cmake_version=$(cmake --version 2>/dev/null | sed -n 's/^cmake version //p')
  printf '3.25\n%s\n' "$cmake_version" | sort -C -V || missing+=("CMake 3.25 or later (found: ${cmake_version:-none})")

  command -v ninja >/dev/null || command -v make >/dev/null || missing+=("make or ninja, for CMake to drive")

  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || missing+=("Python 3.10 or later")

  local nvcc
  if nvcc=$(command -v "${CUDACXX:-nvcc}") ||
    { [[ -z ${CUDACXX:-} ]] && nvcc=$(command -v "${CUDA_PATH:-/usr/local/cuda}/bin/nvcc"); }; then
    export CUDACXX=$nvcc
  else
    missing+=("a CUDA toolkit, 12.0 or later: ${CUDACXX:-nvcc} was not found (CUDACXX names another)")
  fi

  if ((${#missing[@]})); then
    printf 'missing: %s\n' "${missing[@]}" >&2
    exit 1
  fi
  exec python3 -u "$(dirname "${BASH_SOURCE[0]}")/tooling/$module.py" "$@"
}
