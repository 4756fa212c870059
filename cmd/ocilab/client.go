package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
)

// running reports whether a daemon holds the folder.
func (f *folder) running() bool {
	if _, err := os.Stat(f.path(lockFile)); err != nil {
		return false
	}
	lock := flock.New(f.path(lockFile))
	free, err := lock.TryRLock()
	_ = lock.Close() // It was only a look.
	return err == nil && !free
}

// call sends a request to the folder's daemon and decodes its answer.
func (f *folder) call(ctx context.Context, name string, in, out any) error {
	answer, err := f.send(ctx, name, in)
	if err != nil {
		return err
	}
	defer func() { _ = answer.Close() }()
	return json.NewDecoder(answer).Decode(out)
}

// send sends a request to the folder's daemon, and returns its answer for the caller to read and close.
func (f *folder) send(ctx context.Context, name string, in any) (io.ReadCloser, error) {
	if !f.running() {
		return nil, fmt.Errorf("no lab is running in %s: run `ocilab up`, or name its folder with --dir", f.dir)
	}
	var at address
	if data, err := os.ReadFile(f.path(addressFile)); err != nil || json.Unmarshal(data, &at) != nil {
		return nil, fmt.Errorf("the lab in %s is still starting: wait for `ocilab up` to return, or interrupt it", f.dir)
	}
	body, err := json.Marshal(in)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, at.URL+"/"+name, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", at.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the lab in %s does not answer: %w", f.dir, err)
	}
	if response.StatusCode != http.StatusOK {
		message, err := io.ReadAll(response.Body)
		return nil, errors.Join(errors.New(string(bytes.TrimSpace(message))), err, response.Body.Close())
	}
	return response.Body, nil
}

// order is call for a request whose answer is a line for the user.
func (f *folder) order(cmd *cobra.Command, name string, in any) error {
	var answer string
	if err := f.call(cmd.Context(), name, in, &answer); err != nil {
		return err
	}
	say(cmd, "%s", answer)
	return nil
}
