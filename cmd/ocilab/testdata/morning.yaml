# A scenario for shop.yaml.
apiVersion: ocilab/v1
kind: Scenario
length: 1h
speed: 10
steps:
  - {at: 5m, do: scale, name: web, replicas: 8}
  - {at: 15m, do: rollout, name: web}
  - {at: 20m, do: storm, for: 10m}
  - {at: 45m, do: image}
