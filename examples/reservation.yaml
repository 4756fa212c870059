# Uses the capacity reservation named "base" first, and on-demand once it is full.
apiVersion: karpenter.k8s.oci/v1alpha1
kind: OCINodeClass
metadata:
  name: default
spec:
  subnetSelectorTerms:
    - name: workers
  capacityReservationSelectorTerms:
    - name: base
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [reserved, on-demand]}
        - {key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E5.Flex]}
