package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	indexType    = "application/vnd.oci.image.index.v1+json"
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	configType   = "application/vnd.oci.image.config.v1+json"
	layerType    = "application/vnd.oci.image.layer.v1.tar+gzip"
)

type platform struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
}

type descriptor struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Size        int               `json:"size"`
	Platform    platform          `json:"platform,omitzero"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (d descriptor) path() string { return "blobs/" + strings.Replace(d.Digest, ":", "/", 1) }

// manifest is an image manifest or an index.
type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config,omitzero"`
	Layers        []descriptor `json:"layers,omitempty"`
	Manifests     []descriptor `json:"manifests,omitempty"`
}

type config struct {
	platform
	Config struct {
		User       string
		Entrypoint []string
	} `json:"config"`
	RootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

// dockerImage is an entry of the manifest.json that `docker load` and crane read.
type dockerImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

// layout is an OCI image layout.
type layout struct{ files []file }

// imageArchive returns an OCI archive. One of a single architecture is a Docker archive too.
func imageArchive(reference string, binaries []string) ([]byte, error) {
	colon := strings.LastIndex(reference, ":")
	if colon <= strings.LastIndex(reference, "/") {
		return nil, fmt.Errorf("the image name %q has no tag: write NAME:TAG", reference)
	}
	l := layout{[]file{{"blobs/", 0o755, nil}, {"blobs/sha256/", 0o755, nil}}}
	var images []descriptor
	var last manifest
	for _, pair := range binaries {
		arch, binary, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%q names no architecture: write ARCH=BINARY", pair)
		}
		on := platform{Architecture: arch, OS: "linux"}
		var err error
		if last, err = l.addImage(on, binary); err != nil {
			return nil, err
		}
		image := l.add(manifestType, encode(last))
		image.Platform = on
		images = append(images, image)
	}
	top := images[0]
	if len(images) > 1 {
		top = l.add(indexType, encode(manifest{SchemaVersion: 2, MediaType: indexType, Manifests: images}))
	} else {
		l.files = append(l.files, file{"manifest.json", 0o644, encode([]dockerImage{{last.Config.path(), []string{reference}, []string{last.Layers[0].path()}}})})
	}
	top.Annotations = map[string]string{"org.opencontainers.image.ref.name": reference}
	return archive(append(l.files,
		file{"index.json", 0o644, encode(manifest{SchemaVersion: 2, MediaType: indexType, Manifests: []descriptor{top}})},
		file{"oci-layout", 0o644, []byte(`{"imageLayoutVersion":"1.0.0"}`)},
	))
}

func (l *layout) addImage(on platform, binary string) (manifest, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return manifest{}, err
	}
	plain, err := archive([]file{
		{"controller", 0o755, program},
		{"etc/", 0o755, nil},
		{"etc/passwd", 0o644, []byte("nonroot:x:65532:65532::/:/sbin/nologin\n")},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, roots()},
	})
	if err != nil {
		return manifest{}, err
	}
	layer, err := compress(plain)
	c := config{platform: on}
	c.Config.User, c.Config.Entrypoint = "65532:65532", []string{"/controller"}
	c.RootFS.Type, c.RootFS.DiffIDs = "layers", []string{digest(plain)}
	return manifest{SchemaVersion: 2, MediaType: manifestType, Config: l.add(configType, encode(c)), Layers: []descriptor{l.add(layerType, layer)}}, err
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

func (l *layout) add(mediaType string, blob []byte) descriptor {
	d := descriptor{MediaType: mediaType, Digest: digest(blob), Size: len(blob)}
	l.files = append(l.files, file{d.path(), 0o644, blob})
	return d
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func encode[T manifest | config | []dockerImage](value T) []byte { return lo.Must(json.Marshal(value)) }
