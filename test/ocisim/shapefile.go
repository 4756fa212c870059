package ocisim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxShapesFile = 16 << 20

// LoadShapes reads a ListShapes answer of at most 16 MiB, raw or as the OCI CLI prints it, and drops duplicates.
func LoadShapes(path string) ([]Shape, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading shapes: %w", err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxShapesFile+1))
	if err != nil {
		return nil, fmt.Errorf("reading shapes: %w", err)
	}
	shapes, err := parseShapes(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save the output of `oci compute shape list --all --compartment-id <OCID>`", path, err)
	}
	return shapes, nil
}

// jsonKey matches an object key. The CLI writes memoryInGBs as memory-in-gbs, and encoding/json ignores case.
var jsonKey = regexp.MustCompile(`"[\w-]+"\s*:`)

func parseShapes(data []byte) ([]Shape, error) {
	if len(data) > maxShapesFile {
		return nil, errors.New("the file is larger than 16 MiB")
	}
	data = jsonKey.ReplaceAllFunc(bytes.TrimSpace(toUTF8(data)), func(key []byte) []byte { return bytes.ReplaceAll(key, []byte("-"), nil) })
	var answer struct{ Data []Shape }
	var into any = &answer
	if bytes.HasPrefix(data, []byte("[")) {
		into = &answer.Data
	}
	if err := json.Unmarshal(data, into); err != nil {
		return nil, fmt.Errorf("not a ListShapes answer: %w", err)
	}
	var shapes []Shape
	seen := map[string]bool{}
	for i, sh := range answer.Data {
		if sh.Name == "" {
			return nil, fmt.Errorf("entry %d has no shape name", i+1)
		}
		if !seen[sh.Name] {
			seen[sh.Name] = true
			shapes = append(shapes, sh)
		}
	}
	if len(shapes) == 0 {
		return nil, errors.New("the file lists no shapes")
	}
	return shapes, nil
}

// toUTF8 drops a byte order mark and decodes the UTF-16 that PowerShell's > writes. What is not text fails as JSON.
func toUTF8(data []byte) []byte {
	var fallback transform.Transformer = transform.Nop
	if len(data) > 1 && (data[0] == 0) != (data[1] == 0) {
		fallback = unicode.UTF16(unicode.Endianness(data[0] != 0), unicode.IgnoreBOM).NewDecoder()
	}
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(fallback), data)
	return decoded
}
