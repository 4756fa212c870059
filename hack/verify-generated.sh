#!/usr/bin/env bash
# Fails if `make generate` changes or adds a file. It compares contents, so uncommitted work does no harm.
set -euo pipefail

sums() {
  git ls-files --cached --others --exclude-standard -z | while IFS= read -r -d '' file; do
    if [[ -f $file ]]; then cksum "$file"; fi
  done | sort -k 3
}

before=$(sums)
make --no-print-directory generate
after=$(sums)
if [[ $before != "$after" ]]; then
  echo "These generated files were out of date. They are current now; commit them:" >&2
  comm -13 <(sort <<<"$before") <(sort <<<"$after") | cut -d ' ' -f 3- >&2
  exit 1
fi
