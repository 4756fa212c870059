#!/usr/bin/env bash
# Puts shellcheck and promtool into the given folder, unless they are on PATH. Nothing is installed system-wide.
set -euo pipefail

into=${1:?usage: install-checkers.sh FOLDER}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

present() { command -v "$1" >/dev/null || [[ -x $into/$1 ]]; }

from_conda() {
  local program=$1 prefix=$into-$1 conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return
  rm -rf "$prefix"
  "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$program" &&
    ln -sf "$prefix/bin/$program" "$into/$program"
}

# Unpacks the program from the first of the packages that holds it. Private package lists spare the need for root.
from_debian() {
  local program=$1 package
  local apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch/cache" -o APT::Sandbox::User=root)
  command -v apt-get >/dev/null || return
  mkdir -p "$scratch/lists/partial" "$scratch/cache"
  "${apt[@]}" update || return
  for package in "$@"; do
    (cd "$scratch" && "${apt[@]}" download "$package" 2>/dev/null && dpkg-deb -x "$package"_*.deb root) || continue
    install "$scratch/root/usr/bin/$program" "$into/$program" && return
  done
  return 1
}

missing() {
  echo "$1 is not on PATH and could not be installed. Install it with your package manager (package $2) and run this again." >&2
  exit 1
}

mkdir -p "$into"
present shellcheck || from_conda shellcheck || from_debian shellcheck || missing shellcheck shellcheck
# conda-forge's prometheus package lacks promtool.
present promtool || from_debian promtool prometheus || missing promtool prometheus
