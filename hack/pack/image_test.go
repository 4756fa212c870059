package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/samber/lo"
)

func TestImagesAreValidAndTheSameEachTime(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "controller")
	lo.Must0(os.WriteFile(binary, []byte("program"), 0o600))
	for _, binaries := range [][]string{{"arm64=" + binary}, {"amd64=" + binary, "arm64=" + binary}} {
		if !bytes.Equal(lo.Must(imageArchive("provider:1", binaries)), lo.Must(imageArchive("provider:1", binaries))) {
			t.Errorf("two archives of %v differ", binaries)
		}
	}

	packed := lo.Must(imageArchive("provider:1", []string{"arm64=" + binary}))
	image, err := tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed)), nil }, nil)
	if err == nil {
		err = validate.Image(image)
	}
	if err != nil {
		t.Fatalf("this is not a Docker archive: %v", err)
	}
	if config := lo.Must(image.ConfigFile()); config.Architecture != "arm64" {
		t.Errorf("the image is for %q", config.Architecture)
	}
}
