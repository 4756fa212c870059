package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// imageArchive returns an OCI archive. One of a single architecture is a Docker archive too.
func imageArchive(reference string, binaries []string) ([]byte, error) {
	if strings.LastIndex(reference, ":") <= strings.LastIndex(reference, "/") {
		return nil, fmt.Errorf("the image name %q has no tag: write NAME:TAG", reference)
	}
	var image v1.Image
	var index v1.ImageIndex = empty.Index
	for _, pair := range binaries {
		arch, binary, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%q names no architecture: write ARCH=BINARY", pair)
		}
		var err error
		if image, err = controllerImage(arch, binary); err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}

	folder, err := os.MkdirTemp("", "image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	out, err := layout.Write(folder, empty.Index)
	if err != nil {
		return nil, err
	}
	named := layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": reference})
	if len(binaries) > 1 {
		err = out.AppendIndex(index, named)
	} else {
		err = errors.Join(out.AppendImage(image, named), addDockerManifest(out, reference, image))
	}
	if err != nil {
		return nil, fmt.Errorf("writing the image: %w", err)
	}
	return archiveFolder(folder, "")
}

func controllerImage(arch, binary string) (v1.Image, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	root, err := archive([]file{
		{"controller", 0o755, program},
		{"etc/", 0o755, nil},
		{"etc/passwd", 0o644, []byte("nonroot:x:65532:65532::/:/sbin/nologin\n")},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, roots()},
	})
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(root)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressionLevel(gzip.DefaultCompression), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65532:65532", Entrypoint: []string{"/controller"}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// addDockerManifest adds the file that `docker load` and crane read. It points to the layout's own blobs.
func addDockerManifest(out layout.Path, reference string, image v1.Image) error {
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	text, err := json.Marshal(tarball.Manifest{{Config: blob(manifest.Config), RepoTags: []string{reference}, Layers: []string{blob(manifest.Layers[0])}}})
	if err != nil {
		return err
	}
	return out.WriteFile("manifest.json", text, 0o644)
}

// roots are Mozilla's, in the version that go.mod pins. The build machine's own may include private authorities.
func roots() []byte {
	var out bytes.Buffer
	for root := range bundle.Roots() {
		// A PEM file cannot express a constraint, such as distrust after some date.
		if root.Constraint == nil {
			out.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}))
		}
	}
	return out.Bytes()
}
