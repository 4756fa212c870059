#!/usr/bin/env bash
# Copies the CRDs of the Karpenter version in go.mod, with their licence, into the given folder.
set -euo pipefail

into=${1:?usage: copy-core-crds.sh FOLDER}
go mod download sigs.k8s.io/karpenter
core=$(go list -m -f '{{.Dir}}' sigs.k8s.io/karpenter)

install -m 644 "$core"/pkg/apis/crds/*.yaml "$into"
install -m 644 "$core/LICENSE" "$into/LICENSE.karpenter"
install -m 644 "$core/NOTICE" "$into/NOTICE.karpenter"
