#!/usr/bin/env bash
# Reports the changes since a commit that would break users of the public packages, and fails if there are any.
set -euo pipefail

apidiff=${1:?usage: apidiff.sh APIDIFF COMMIT}
base=${2:?name the commit to compare with, as in make apidiff BASE=v0.1.0}
if ! git rev-parse --quiet --verify "$base^{commit}" >/dev/null; then
  echo "$base is not a commit of this repository: give a tag, a branch or a hash, or deepen a shallow clone" >&2
  exit 2
fi

old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT
git archive "$base" | tar -x -C "$old"

public() { go list -f '{{if .GoFiles}}{{.ImportPath}}{{end}}' ./pkg/... | sed '\,/internal/,d; \,/internal$,d'; }
before=$(cd "$old" && public)
now=$(public)

broken=0
for package in $before; do
  if grep -qxF "$package" <<<"$now"; then
    (cd "$old" && "$apidiff" -w "$old/.api" "$package")
    report=$("$apidiff" -incompatible "$old/.api" "$package")
    # Only this module can call cloudprovider.New, since its arguments are internal.
    [[ $package != */cloudprovider ]] || report=$(sed '/^- New: /d' <<<"$report")
  else
    report="- the package was removed"
  fi
  if [[ -n $report ]]; then
    printf '%s\n%s\n' "$package" "$report"
    broken=1
  fi
done
if ((broken)); then
  exit 1
fi
echo "No public package has an incompatible change since $base."
