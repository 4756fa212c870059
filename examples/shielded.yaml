# Shielded VMs with one thread on each core.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: shielded
spec:
  subnetSelectorTerms:
    - name: workers
  platform:
    secureBoot: true
    measuredBoot: true
    smt: false
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: shielded
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: shielded}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
        - {key: karpenter.k8s.oci/instance-cpu-manufacturer, operator: In, values: [intel]}
        - {key: karpenter.k8s.oci/instance-cpu, operator: Lt, values: ["17"]}
