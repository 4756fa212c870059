package lab_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

func TestNodeNamesDoNotRepeatAfterAReset(t *testing.T) {
	l := acquire(t, lab.Config{})
	first := launch(t, l, nil)
	must(t, l.Reset(t.Context(), lab.Config{NoController: true}))
	if second := launch(t, l, nil); second.PrivateIP == first.PrivateIP {
		t.Errorf("both nodes are named %s", first.PrivateIP)
	}
}

func TestKWOKThatFellBehindHasNoPartInTheNextUse(t *testing.T) {
	l := acquire(t, lab.Config{})
	launch(t, l, nil)
	runPod(t, l, "server", "", 30)
	behind := l.KWOK()
	must(t, behind.Signal(syscall.SIGSTOP))
	must(t, l.Client.Delete(t.Context(), pod(t, l, "server")))
	must(t, l.Reset(t.Context(), lab.Config{NoController: true}))
	if err := behind.Signal(syscall.SIGCONT); !errors.Is(err, os.ErrProcessDone) {
		t.Error("the KWOK that has yet to delete the old pod still runs, and would delete a new pod of that name")
	}
	launch(t, l, nil)
	runPod(t, l, "server", "", 30)
}

// Kubernetes makes a deleted EndpointSlice again within a second, so a sweep that took longer than that would never end.
func TestAResetLeavesTheEndpointSliceOfTheChartsService(t *testing.T) {
	l := acquire(t, lab.Config{})
	var list discoveryv1.EndpointSliceList
	eventually(t, "the chart's Service to have an EndpointSlice", func() bool {
		must(t, l.Client.List(t.Context(), &list, client.InNamespace(lab.Namespace)))
		return len(list.Items) > 0
	})
	must(t, l.Reset(t.Context(), lab.Config{NoController: true}))
	must(t, l.Client.Get(t.Context(), client.ObjectKeyFromObject(&list.Items[0]), &list.Items[0]))
}
