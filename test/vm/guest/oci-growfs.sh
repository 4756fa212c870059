#!/usr/bin/env bash
# Stands in for Oracle Linux's /usr/libexec/oci-growfs, which asks before it acts unless it is given -y.
set -euo pipefail
[[ ${1:-} == -y ]]
resize2fs /dev/vda
