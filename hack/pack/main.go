// Command pack writes the release's container image and Helm chart. It needs no container engine, and equal inputs
// give equal bytes.
//
//	pack image OUT.tar NAME:TAG ARCH=BINARY...
//	pack chart OUT.tgz FOLDER
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	var packed []byte
	var err error
	switch {
	case len(args) >= 4 && args[0] == "image":
		packed, err = imageArchive(args[2], args[3:])
	case len(args) == 3 && args[0] == "chart":
		packed, err = chartArchive(args[2])
	default:
		err = errors.New("use `pack image OUT.tar NAME:TAG ARCH=BINARY...` or `pack chart OUT.tgz FOLDER`")
	}
	if err != nil {
		return err
	}
	return os.WriteFile(args[1], packed, 0o644)
}

func chartArchive(folder string) ([]byte, error) {
	plain, err := archiveFolder(folder, filepath.Base(folder))
	if err != nil {
		return nil, err
	}
	return compress(plain)
}

// archiveFolder returns a tar archive of the folder's files, hidden ones aside, with their paths under the prefix.
func archiveFolder(folder, prefix string) ([]byte, error) {
	var files []file
	root := os.DirFS(folder)
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		data, err := fs.ReadFile(root, name)
		files = append(files, file{path.Join(prefix, name), 0o644, data})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the folder %s: %w", folder, err)
	}
	return archive(files)
}

// file is an entry of an archive. A name that ends in a slash is a folder.
type file struct {
	name string
	mode int64
	data []byte
}

func archive(files []file) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: time.Unix(0, 0)}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func compress(data []byte) ([]byte, error) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
