package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

const (
	// In the storm a boot outlasts OCI's notice of two minutes. Until then it takes setUpBoot, to keep the demo brief.
	demoBoot, demoStart = 165 * time.Second, 45 * time.Second
	setUpBoot           = 3 * time.Second
	demoExample         = "examples/resilient-spot.yaml"
	demoTimeout         = 4 * time.Minute
	priceKey            = "karpenter.k8s.oci/hourly-price"
)

// demoWorkload is what a new user would write. It has no PodDisruptionBudget and no spread constraint.
// It takes a name and a number of replicas.
const demoWorkload = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata:
      labels: {app: %[1]s}
      annotations: {ocilab/start-after: 2s}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: 500m, memory: 512Mi}}}]
`

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch Deployments lose all their spot nodes and keep every replica, in a temporary lab",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config := lab.Config{ADs: 3, Boot: demoBoot, Start: demoStart, Set: []string{"settings.timing.pollInterval=5s"}}
			if err := locate(&config.Chart, &config.Controller); err != nil {
				return err
			}
			return withTemporaryLab(cmd.Context(), config, cmd.OutOrStdout(), func(l *lab.Lab) error { return demo(cmd, l) })
		},
	}
}

func demo(cmd *cobra.Command, l *lab.Lab) error {
	workloads := fmt.Sprintf(demoWorkload, "admin", 1) + fmt.Sprintf(demoWorkload, "api", 2) + fmt.Sprintf(demoWorkload, "web", 14)
	manifests, err := rehearsal.ReadManifests(strings.NewReader(workloads))
	if err != nil {
		return err
	}
	example, err := rehearsal.ReadExample(demoExample)
	if err != nil {
		return fmt.Errorf("reading %s: %w", demoExample, err)
	}
	say(cmd, "Rehearsing a spot storm with ordinary Deployments: 1, 2 and 14 replicas of 500m, and no PodDisruptionBudget")
	say(cmd, "The nodes are those of %s. To save time, they boot in %s until the storm", demoExample, setUpBoot)
	l.Sim.SetBoot(setUpBoot)
	plan := rehearsal.Plan{Event: rehearsal.Storm, Manifests: append(example, manifests...), Notice: rehearsal.Storm.DefaultNotice(), Timeout: demoTimeout}
	plan.BeforeStorm = func() {
		l.Sim.SetBoot(demoBoot)
		say(cmd, "From now on a boot takes %s, which is longer than the notice, and the start of a standby node takes %s", demoBoot, demoStart)
	}
	report, err := rehearsal.Run(cmd.Context(), l, plan, func(line string) { say(cmd, "%s", line) })
	if err != nil {
		return err
	}
	say(cmd, "")
	printLaunches(cmd, l.Sim.State().Launches)
	if err := printReplacements(cmd, l, report.AffectedInstances); err != nil {
		return err
	}
	say(cmd, "\n%s", report.Text())
	verdict, err := demoVerdict(report)
	if err == nil {
		say(cmd, "%s", verdict)
	}
	return err
}

// demoVerdict returns the demo's closing words, or an error if a Deployment was ever short of a replica.
func demoVerdict(report rehearsal.Report) (string, error) {
	if err := report.Err(); err != nil {
		return "", err
	}
	for _, w := range report.Workloads {
		if w.FewestServing < w.Replicas {
			return "", fmt.Errorf("%s lost replicas in the storm: only %d of its %d served throughout", w.Workload, w.FewestServing, w.Replicas)
		}
	}
	return "Every spot node was lost, and every Deployment kept all of its replicas serving throughout.\n" +
		"Try your own manifests: bin/ocilab rehearse storm -f FILE -f " + demoExample + " --boot 165s", nil
}

// printReplacements lists the NodePool's nodes other than the preempted instances, which may not have ended yet.
func printReplacements(cmd *cobra.Command, l *lab.Lab, preempted []string) error {
	var claims karpv1.NodeClaimList
	if err := l.Client.List(cmd.Context(), &claims); err != nil {
		return err
	}
	var rows []string
	total := 0.0
	for _, claim := range claims.Items {
		if claim.Status.ProviderID == "" || claim.Labels[karpv1.NodePoolLabelKey] == "" || slices.Contains(preempted, claim.Status.ProviderID) {
			continue
		}
		price, err := strconv.ParseFloat(claim.Annotations[priceKey], 64)
		if err != nil {
			return fmt.Errorf("NodeClaim %s has no price in %s: %w", claim.Name, priceKey, err)
		}
		total += price
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%.4f", claim.Name,
			claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone], claim.Labels[karpv1.CapacityTypeLabelKey], price))
	}
	table(cmd, "Nodes obtained", "NODECLAIM\tINSTANCE TYPE\tZONE\tTYPE\tUSD/HOUR", rows)
	state := l.Sim.State()
	started := lo.CountBy(state.Instances, func(in ocisim.Instance) bool { return slices.Contains(in.Actions, "START") })
	say(cmd, "%d launches tried (%d refused), %d standby nodes started, %d nodes obtained, hourly price %.4f USD.",
		len(state.Launches), len(state.Failed()), started, len(rows), total)
	return nil
}
