# shellcheck shell=bash
# Sourced by the scripts, which then run from the top of the repository and stop at any failure.
# scripts/build and scripts/test also run on macOS, whose bash is 3.2 and whose tools are BSD's.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

if command -v ccache >/dev/null; then
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache
  # So that pip's builds hit too: they are in copies below this folder, and would call it g++.
  export CCACHE_BASEDIR=$PWD CXX=${CXX:-c++}
fi

say() {
  echo "== $*" >&2
}

# The names of the stages that failed; one failure does not hide the results of the later stages.
failed=()

# Ends the script, with the given message if no stage failed.
report_failures() {
  local name
  if ((${#failed[@]})); then
    for name in "${failed[@]}"; do say "FAILED: $name"; done
    exit 1
  fi
  say "$1"
}

# Prints the packages that scripts/packages.txt has in the named groups.
packages_of() {
  local group packages
  while read -r group packages; do
    if [[ " $* " == *" $group "* ]]; then echo "$packages"; fi
  done < <(grep '^[a-z]' scripts/packages.txt)
}

need_homebrew_packages() {
  if ! command -v brew >/dev/null; then
    say "No Homebrew here: install it, or these yourself: $(packages_of "${@/%/:macos}" | xargs)"
    return
  fi
  local package missing=()
  for package in $(packages_of "${@/%/:macos}"); do
    brew list --versions "$package" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing with Homebrew: ${missing[*]}"
  brew install --quiet "${missing[@]}"
}

# Installs whatever is missing of the named groups of scripts/packages.txt.
need_packages() {
  if [[ $(uname) == Darwin ]]; then
    need_homebrew_packages "$@"
    return
  fi
  if ! command -v apt-get >/dev/null; then
    say "No apt-get here: install the likes of these groups of scripts/packages.txt yourself: $*"
    return
  fi
  local architecture package missing=()
  architecture=$(dpkg --print-architecture)
  for package in $(packages_of "$@" "${@/%/:$architecture}"); do
    if [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]})) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "There is no sudo. As root, run: apt-get install ${missing[*]}"
      exit 1
    fi
    apt=(sudo "${apt[@]}")
  fi
  say "Installing Debian packages: ${missing[*]}"
  "${apt[@]}" update || say "Some package lists could not be updated; trying with the rest"
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
}

# Makes .venv hold the tools of scripts/requirements.txt.
need_python_tools() {
  cmp -s scripts/requirements.txt .venv/requirements.txt && return
  say "Installing into .venv: $(xargs <scripts/requirements.txt)"
  python3 -m venv .venv
  .venv/bin/python -m pip install --quiet --requirement scripts/requirements.txt
  cp scripts/requirements.txt .venv/requirements.txt
}

# CMake's arguments for building the Python package with the interpreter and nanobind of .venv.
# shellcheck disable=SC2034  # The scripts that source this use it.
with_python=(-DMELISMA_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python")

# Prints the folder of CUDA 12.8, which it fetches with micromamba. That is the oldest that knows
# Blackwell, and what it builds runs on any driver for CUDA 12.
oldest_cuda() {
  local prefix=$PWD/build-cuda12-toolkit
  [[ -x $prefix/bin/nvcc ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      cuda-version=12.8 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev libcublas-dev >&2
  echo "$prefix"
}
