package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	demoExample  = "examples/spot-with-fallback.yaml"
	demoReplicas = 8
	demoTimeout  = 3 * time.Minute
	priceKey     = "karpenter.k8s.oci/hourly-price"
)

// The anti-affinity gives each pod a node of its own, so that there are several claims to watch.
const demoWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: demo}
spec:
  replicas: %d
  selector: {matchLabels: {app: demo}}
  template:
    metadata: {labels: {app: demo}}
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: "1", memory: 2Gi}}}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: demo}}}
`

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch spot fall back to on-demand in a temporary lab",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config := lab.Config{ADs: 3, Boot: 2 * time.Second, Progress: cmd.OutOrStdout()}
			root, err := lab.Root()
			if err := errors.Join(err, completeConfig(&config)); err != nil {
				return err
			}
			dir, err := os.MkdirTemp("", "ocilab-demo-")
			if err != nil {
				return err
			}
			defer func() {
				if err := os.RemoveAll(dir); err != nil {
					say(cmd, "Cannot remove the lab's folder: %v", err)
					return
				}
				say(cmd, "The lab is stopped and removed.")
			}()
			l, err := lab.Start(cmd.Context(), dir, config)
			if err != nil {
				return err
			}
			defer l.Stop()
			return demo(cmd, l, filepath.Join(root, demoExample))
		},
	}
}

func demo(cmd *cobra.Command, l *lab.Lab, example string) error {
	ctx := cmd.Context()
	say(cmd, "Applying %s, which prefers spot and allows on-demand", demoExample)
	if err := l.ApplyFile(ctx, example); err != nil {
		return err
	}
	say(cmd, "Exhausting every spot pool of the simulated cloud")
	if err := l.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0); err != nil {
		return err
	}
	say(cmd, "Scaling a Deployment to %d pods, one to a node", demoReplicas)
	if err := l.Apply(ctx, fmt.Sprintf(demoWorkload, demoReplicas)); err != nil {
		return err
	}
	if err := watchDemo(cmd, l); err != nil {
		return err
	}
	say(cmd, "")
	printLaunches(cmd, l.Sim.State().Launches)
	return printNodes(cmd, l)
}

func watchDemo(cmd *cobra.Command, l *lab.Lab) error {
	start, last := time.Now(), ""
	for ; time.Since(start) < demoTimeout; time.Sleep(250 * time.Millisecond) {
		deployment, err := l.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Get(cmd.Context(), "demo", metav1.GetOptions{})
		if err != nil {
			return err
		}
		state, ready := l.Sim.State(), deployment.Status.ReadyReplicas
		line := fmt.Sprintf("launches refused %d, instances %d, pods ready %d/%d", len(state.Failed()), len(state.Live()), ready, demoReplicas)
		if line != last {
			say(cmd, "  %5.1fs  %s", time.Since(start).Seconds(), line)
			last = line
		}
		if ready == demoReplicas {
			return nil
		}
	}
	log := l.ControllerLog()
	return fmt.Errorf("the pods are not ready after %s; the controller's log ends:\n%s", demoTimeout, log[max(len(log)-4000, 0):])
}

func nodeClaims(ctx context.Context, l *lab.Lab) ([]metav1.PartialObjectMetadata, error) {
	claims := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "karpenter.sh/v1", Kind: "NodeClaimList"}}
	err := l.Client.List(ctx, claims)
	return claims.Items, err
}

func printNodes(cmd *cobra.Command, l *lab.Lab) error {
	claims, err := nodeClaims(cmd.Context(), l)
	if err != nil {
		return err
	}
	var rows []string
	total := 0.0
	for _, claim := range claims {
		price, err := strconv.ParseFloat(claim.Annotations[priceKey], 64)
		if err != nil {
			return fmt.Errorf("NodeClaim %s has no price in %s: %w", claim.Name, priceKey, err)
		}
		total += price
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%.4f", claim.Name,
			claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[corev1.LabelTopologyZone], claim.Labels["karpenter.sh/capacity-type"], price))
	}
	table(cmd, "Nodes obtained", "NODECLAIM\tINSTANCE TYPE\tZONE\tTYPE\tUSD/HOUR", rows)
	state := l.Sim.State()
	say(cmd, "%d launches tried (%d refused), %d nodes obtained, hourly price %.4f USD.", len(state.Launches), len(state.Failed()), len(claims), total)
	return nil
}
