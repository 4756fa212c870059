package instancetype_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

const day = 24 * time.Hour

func TestKindsOfNodeThatAreLongGoneAreForgotten(t *testing.T) {
	f := ready(t)
	for edit := range 12 {
		f.Time.Skip(2 * day)
		f.Ready(fmt.Sprintf("freeformTags: {edit: '%d'}", edit))
		joins(t, f, small, func(corev1.NodeStatus) {})
	}
	if kinds, _, _ := f.Offerings.Remembered(); kinds != 4 {
		t.Errorf("it remembers %d kinds of node, want the 4 of the last week", kinds)
	}
}

func TestAShortfallIsKeptWhileItsNodeRuns(t *testing.T) {
	f := ready(t)
	node := joins(t, f, small, func(status corev1.NodeStatus) { status.Allocatable[memory] = resource.MustParse("8Gi") })
	for _, other := range []string{larger, arm} {
		f.Time.Skip(5 * day)
		joins(t, f, other, func(corev1.NodeStatus) {})
		f.Refresh()
		if got := f.Types()[small].Allocatable()[memory]; got.String() != "8Gi" {
			t.Errorf("%s promises %s, want 8Gi", small, &got)
		}
		reconcile(t, f, node)
	}
}

// Core may be listing a NodeClass's instance types at the moment when it is deleted.
func TestALateReaderDoesNotKeepADeletedNodeClassForEver(t *testing.T) {
	f := ready(t)
	deleted := *f.Classes.Get("default")
	deleted.Name = "deleted"
	f.Offerings.Forget(deleted.Name)
	f.Offerings.InUse(f.Offerings.Snapshot(&deleted, instancetype.Constraints{}))

	f.Time.Skip(8 * day)
	f.Refresh()
	f.Types()
	if _, catalogs, sizes := f.Offerings.Remembered(); catalogs != 1 || sizes != 1 {
		t.Errorf("it has %d catalogs and %d lists of sizes for one NodeClass", catalogs, sizes)
	}
}
