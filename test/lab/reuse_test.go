package lab_test

import (
	"errors"
	"os"
	"syscall"
	"testing"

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
