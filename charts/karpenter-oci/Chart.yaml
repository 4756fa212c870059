apiVersion: v2
name: karpenter-oci
description: Karpenter for Oracle Cloud Infrastructure
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [karpenter, oci, oke, autoscaling]
annotations:
  artifacthub.io/license: Apache-2.0
