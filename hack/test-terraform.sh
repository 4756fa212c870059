#!/usr/bin/env bash
# Checks examples/terraform with OpenTofu and the schema of Oracle's provider, against mocks and with no network.
set -euo pipefail

cli=${1:?usage: test-terraform.sh KARPENTER_OCI TOOL_FOLDER}
tools=${2:?usage: test-terraform.sh KARPENTER_OCI TOOL_FOLDER}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ ! -x $tools/bin/tofu ]]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "OpenTofu and the OCI provider are installed from conda-forge: install micromamba, mamba or conda, and run this again." >&2
    exit 1
  }
  "$conda" create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge opentofu terraform-provider-oci
fi
provider=$(find "$tools" -name 'terraform-provider-oci_v*' -print -quit)

cp examples/terraform/*.tf examples/terraform/*.tftest.hcl "$scratch"
policy=("$cli" policy --cluster-id ocid1.cluster.oc1.phx.example --compartment-id ocid1.compartment.oc1..nodes -o json)
"${policy[@]}" --stream-compartment-id ocid1.compartment.oc1..events -f examples/spot-with-fallback.yaml >"$scratch/spot.json"
for team in a b c d e f g h; do
  echo "--- "
  echo "{apiVersion: karpenter.k8s.oci/v1alpha1, kind: OCINodeClass, metadata: {name: $team}, spec: {compartmentID: ocid1.compartment.oc1..$team}}"
done | "${policy[@]}" --identity-domain 'Platform Team' -f - >"$scratch/large.json"
# The command refuses such a name, so it can only get there by an edit.
sed "s/\"karpenter-nodes\"/\"\${var.region}\"/" "$scratch/spot.json" >"$scratch/edited.json"

cd "$scratch"
printf 'provider_installation {\n  dev_overrides {\n    "oracle/oci" = "%s"\n  }\n}\n' "$(dirname "$provider")" >tofurc
for command in 'fmt -check -diff' validate test; do
  # shellcheck disable=SC2086 # The command is several words.
  TF_CLI_CONFIG_FILE=tofurc unshare --map-root-user --net "$tools/bin/tofu" $command -no-color
done
