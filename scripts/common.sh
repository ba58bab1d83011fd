# shellcheck shell=bash
# Sourced by the scripts, which then run from the top of the repository and stop at any failure.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

if command -v ccache >/dev/null; then
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache
fi

say() {
  echo "== $*" >&2
}

# The names of the stages that failed; one failure does not hide the results of the later stages.
failed=()

# Ends the script, with the given message if no stage failed.
report_failures() {
  local name
  for name in "${failed[@]}"; do say "FAILED: $name"; done
  ((${#failed[@]} == 0)) || exit 1
  say "$1"
}

# Installs whatever is missing of the named groups of scripts/packages.txt.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    say "No apt-get here: install the likes of these groups of scripts/packages.txt yourself: $*"
    return
  fi
  local architecture group packages package missing=()
  architecture=$(dpkg --print-architecture)
  while read -r group packages; do
    [[ " $* " == *" ${group%":$architecture"} "* ]] || continue
    for package in $packages; do
      if [[ $(dpkg-query --show --showformat '${db:Status-Status} ' "$package" 2>/dev/null) != installed* ]]; then
        missing+=("$package")
      fi
    done
  done < <(grep '^[a-z]' scripts/packages.txt)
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
  cmp --silent scripts/requirements.txt .venv/requirements.txt && return
  say "Installing into .venv: $(xargs <scripts/requirements.txt)"
  python3 -m venv .venv
  .venv/bin/python -m pip install --quiet --requirement scripts/requirements.txt
  cp scripts/requirements.txt .venv/requirements.txt
}

# CMake's arguments for building the Python package with the interpreter and nanobind of .venv.
# shellcheck disable=SC2034  # The scripts that source this use it.
with_python=(-DMELISMA_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python")
