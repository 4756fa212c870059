version: "2"

run:
  build-tags: [conformance, realnode]

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, revive, unconvert, unparam]
  settings:
    forbidigo:
      forbid:
        - {pattern: ^lo\.UniqMap$, msg: "its order is random: use lo.Uniq(lo.Map(...))"}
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
          files: ["**/pkg/**", "!$test", "!**/pkg/internal/testing/**", "!**/pkg/providertest/**"]
          deny:
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/test, desc: it would put the simulator in a binary}
            - {pkg: github.com/karpenter-oci/karpenter-provider-oci/cmd, desc: imports run one way}

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
