version: "2"

run:
  timeout: 20m
  build-tags: [conformance, realnode]

linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert, unparam]
  settings:
    revive:
      rules:
        - name: exported
    depguard:
      rules:
        sdk:
          files: ["$all", "!$test", "!**/pkg/internal/oci/**", "!**/test/**"]
          deny:
            - {pkg: github.com/oracle/oci-go-sdk, desc: only pkg/internal/oci talks to the SDK}
        simulator:
          files: ["**/test/ocisim/**"]
          deny:
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg, desc: the simulator must not share the provider's mistakes}
        product:
          files: ["**/pkg/**", "**/internal/crd/**", "**/internal/manifest/**", "!$test", "!**/pkg/internal/testbed/**", "!**/pkg/providertest/**"]
          deny:
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testbed, desc: it would put the simulator in a binary}
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest, desc: it would put the simulator in a binary}
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/test, desc: the product does not depend on its tests}
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/cmd, desc: imports run one way}
        assembly:
          files: ["**/pkg/**", "!$test", "!**/pkg/operator/**", "!**/pkg/internal/testbed/**"]
          deny:
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/assembly, desc: a constructor lists the parts that it uses}
        services:
          files: ["**/pkg/**", "!**/pkg/cloudprovider/**", "!**/pkg/internal/assembly/**"]
          deny:
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/services, desc: it is the CloudProvider's own list of parts}
        # Imports run one way. Each rule is a layer, from the top down, and denies the layers above it.
        adapters:
          files: ["**/pkg/cloudprovider/**", "**/pkg/internal/controllers/**", "!$test"]
          deny:
            - &operator {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/operator, desc: imports run one way}
            - &cli {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/cli, desc: imports run one way}
        actions:
          files: ["**/pkg/internal/launch/**", "**/pkg/internal/guard/**", "**/pkg/internal/instance/**", "**/pkg/internal/adoption/**", "**/pkg/internal/rollout/**", "**/pkg/internal/draingroup/**", "!$test"]
          deny:
            - *operator
            - *cli
            - &cloudprovider {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider, desc: imports run one way}
            - &controllers {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers, desc: imports run one way}
        workloads:
          files: ["**/pkg/internal/evacuation/**", "**/pkg/internal/savings/**", "**/pkg/internal/exposure/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - &launch {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch, desc: imports run one way}
            - &instance {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance, desc: imports run one way}
            - &draingroup {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/draingroup, desc: imports run one way}
            - &adoption {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/adoption, desc: imports run one way}
            - &rollout {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/rollout, desc: imports run one way}
        decisions:
          files: ["**/pkg/internal/placement/**", "**/pkg/internal/bootstrap/**", "**/pkg/internal/notice/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - *launch
            - *instance
            - *draingroup
            - *adoption
            - *rollout
            - &evacuation {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/evacuation, desc: imports run one way}
        offerings:
          files: ["**/pkg/internal/offering/**", "**/pkg/internal/hookcall/**", "**/pkg/internal/headroom/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - *launch
            - *instance
            - *draingroup
            - *adoption
            - *rollout
            - *evacuation
            - &placement {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement, desc: imports run one way}
            - &bootstrap {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/bootstrap, desc: imports run one way}
            - &notice {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/notice, desc: imports run one way}
        discovery:
          files: ["**/pkg/internal/cluster/**", "**/pkg/internal/resolve/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - *launch
            - *instance
            - *draingroup
            - *adoption
            - *rollout
            - *evacuation
            - *placement
            - *bootstrap
            - *notice
            - &offering {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/offering, desc: imports run one way}
        catalog:
          files: ["**/pkg/internal/catalog/**", "**/pkg/internal/unavailable/**", "**/pkg/internal/spread/**", "**/pkg/internal/window/**", "**/pkg/internal/deadline/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - *launch
            - *instance
            - *draingroup
            - *adoption
            - *rollout
            - *evacuation
            - *placement
            - *bootstrap
            - *notice
            - *offering
            - &cluster {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/cluster, desc: imports run one way}
            - &resolve {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve, desc: imports run one way}
        api:
          files: ["**/pkg/internal/oci/**", "**/pkg/apis/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - *launch
            - *instance
            - *draingroup
            - *adoption
            - *rollout
            - *evacuation
            - *placement
            - *bootstrap
            - *notice
            - *offering
            - *cluster
            - *resolve
            - &catalog {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/catalog, desc: imports run one way}
            - &unavailable {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable, desc: imports run one way}
        base:
          files: ["**/pkg/settings/**", "**/pkg/hooks/**", "**/pkg/internal/metrics/**", "**/pkg/internal/iam/**", "**/pkg/internal/region/**", "!$test"]
          deny:
            - *operator
            - *cli
            - *cloudprovider
            - *controllers
            - *launch
            - *instance
            - *draingroup
            - *adoption
            - *rollout
            - *evacuation
            - *placement
            - *bootstrap
            - *notice
            - *offering
            - *cluster
            - *resolve
            - *catalog
            - *unavailable
            - &oci {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci, desc: imports run one way}
            - &apis {pkg: github.com/karpenter-oci/karpenter-provider-oci/pkg/apis, desc: imports run one way}

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
