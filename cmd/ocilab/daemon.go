package main

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	// lockFile is held for as long as a daemon lives, so a crash leaves nothing stale behind.
	lockFile    = ".ocilab.lock"
	addressFile = ".ocilab.json"
	daemonLog   = "ocilab.log"

	// The daemon ends its progress with one of these. An error's text follows failedLine.
	readyLine  = "\x00ready\n"
	failedLine = "\x00failed\n"
)

// address is how commands reach the daemon. The token keeps other users of the machine out.
type address struct{ URL, Token string }

type nothing struct{}

func (f *folder) daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "daemon",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := f.runDaemon(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
			if err != nil {
				_, _ = io.WriteString(cmd.OutOrStdout(), failedLine+err.Error()) // The log gets it too.
			}
			return err
		},
	}
}

func (f *folder) runDaemon(ctx context.Context, input io.Reader, progress io.Writer) error {
	config := lab.Config{Progress: progress}
	if err := json.NewDecoder(input).Decode(&config); err != nil {
		return fmt.Errorf("reading the lab's configuration: %w", err)
	}
	// Other commands take the lock for an instant to see whether a daemon lives.
	lock := flock.New(f.path(lockFile))
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if locked, _ := lock.TryLockContext(brief, 50*time.Millisecond); !locked {
		return fmt.Errorf("a lab is already running in %s: run `ocilab down`, or choose another --dir", f.dir)
	}
	defer func() { _, _ = os.Remove(f.path(addressFile)), lock.Close() }()
	_ = os.Remove(f.path(addressFile)) // A daemon that was killed left its own.
	l, err := lab.Start(ctx, f.dir, config)
	if err != nil {
		return err
	}
	defer l.Stop()
	ctx, down := context.WithCancel(ctx)
	defer down()
	server, err := f.serve(ctx, controls(l, down))
	if err != nil {
		return err
	}
	_, _ = io.WriteString(progress, readyLine) // The lab is of use even if `up` has gone.
	f.waitForEnd(ctx)
	down() // Shutdown waits for every request, so a rehearsal has to be told to end.
	return server.Shutdown(context.WithoutCancel(ctx))
}

// waitForEnd also returns when the folder is deleted, since `down` could never reach the daemon again.
func (f *folder) waitForEnd(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
			if _, err := os.Stat(f.path(addressFile)); errors.Is(err, os.ErrNotExist) {
				return
			}
		}
	}
}

// serve answers commands. When the context ends, so do the contexts of their requests.
func (f *folder) serve(ctx context.Context, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	at := address{"http://" + listener.Addr().String(), rand.Text()}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(at.Token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})}
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	go func() { _ = server.Serve(listener) }() // Serve ends only through Shutdown.
	data, err := json.Marshal(at)
	return server, errors.Join(err, os.WriteFile(f.path(addressFile), data, 0o600))
}

func controls(l *lab.Lab, down func()) http.Handler {
	mux := cloudControls(l.Sim)
	var restarting sync.Mutex
	handle(mux, "down", func(nothing) (nothing, error) {
		down()
		return nothing{}, nil
	})
	handle(mux, "restart-controller", func(nothing) (string, error) {
		restarting.Lock()
		defer restarting.Unlock()
		_, err := l.RestartController(context.Background())
		return "The controller is ready again.", err
	})
	handle(mux, "upgrade", func(o upgradeOrder) (string, error) {
		restarting.Lock()
		defer restarting.Unlock()
		return "The lab is upgraded.", l.UpgradeTo(context.Background(), o.Chart, o.Controller)
	})
	mux.Handle("POST /rehearse", rehearsalHandler(l))
	return mux
}

func cloudControls(sim *ocisim.Sim) *http.ServeMux {
	mux, c := http.NewServeMux(), cloud{sim}
	handle(mux, "capacity", c.setCapacity)
	handle(mux, "fault", c.fault)
	handle(mux, "preempt", c.preempt)
	handle(mux, "maintenance", c.maintenance)
	handle(mux, "image", c.publishImage)
	handle(mux, "state", func(nothing) (ocisim.State, error) { return sim.State(), nil })
	return mux
}

func handle[In, Out any](mux *http.ServeMux, name string, do func(In) (Out, error)) {
	mux.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			out, err = do(in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_ = json.NewEncoder(w).Encode(out) // A failed write means that the command has gone.
	})
}
