#!/usr/bin/env bash
# Builds a release into dist/: static binaries, the chart, and the controller's image for each architecture and for both.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(sed -n 's/^appVersion: *//p' charts/karpenter-oci/Chart.yaml)
image=karpenter-provider-oci:$version
stamp="-X sigs.k8s.io/karpenter/pkg/operator.Version=$version -X $(go list -m)/pkg/cli.version=$version"

rm -rf dist
mkdir dist
binaries=()
for arch in amd64 arm64; do
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -ldflags "-s -w $stamp" -o "dist/linux-$arch/" ./cmd/controller ./cmd/karpenter-oci
  binaries+=("$arch=dist/linux-$arch/controller")
  go run ./hack/pack image "dist/image-$arch.tar" "$image" "$arch=dist/linux-$arch/controller"
done
go run ./hack/pack image dist/image.tar "$image" "${binaries[@]}"
go run ./hack/pack chart "dist/karpenter-oci-$(sed -n 's/^version: *//p' charts/karpenter-oci/Chart.yaml).tgz" charts/karpenter-oci
(cd dist && shasum=$(command -v sha256sum || echo shasum -a 256) && $shasum linux-*/* ./*.tar ./*.tgz | tee SHA256SUMS)
