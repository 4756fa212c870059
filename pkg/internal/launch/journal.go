package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	gocache "github.com/patrickmn/go-cache"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Journal records each launch on its NodeClaim before the call. After a crash the same request can then be made
// again, which finds the instance however far OCI's lists lag.
type Journal struct {
	kube client.Writer
	// latest is fresher than the informer's copy of the claim, and also knows which records have had their answer.
	latest *gocache.Cache
}

// NewJournal returns a Journal. It remembers a claim for longer than core lets one stay unlaunched.
func NewJournal(kube client.Writer) *Journal {
	return &Journal{kube: kube, latest: gocache.New(15*time.Minute, 5*time.Minute)}
}

// Write stores the record. It fails if the claim is going, so that no instance is launched for it.
func (j *Journal) Write(ctx context.Context, order Order, record placement.Record) error {
	blank := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: order.Name}}
	claim := blank.DeepCopy()
	claim.Annotations = map[string]string{v1alpha1.AnnotationLaunch: record.Annotation()}
	if err := j.kube.Patch(ctx, claim, client.MergeFrom(blank)); err != nil {
		return fmt.Errorf("recording the launch on the NodeClaim: %w", err)
	}
	if claim.UID != order.UID || !claim.DeletionTimestamp.IsZero() {
		return errors.New("the NodeClaim has been deleted")
	}
	j.latest.SetDefault(string(order.UID), &record)
	return nil
}

// Answered notes that the recorded launch is known to have made no instance.
func (j *Journal) Answered(order Order) {
	j.latest.SetDefault(string(order.UID), (*placement.Record)(nil))
}

// Unanswered returns the launch that may have made an instance for the claim, or nil.
func (j *Journal) Unanswered(order Order) *placement.Record {
	found, _ := j.latest.Get(string(order.UID))
	if record, ok := found.(*placement.Record); ok {
		return record
	}
	return order.Recorded
}
