package bootstrap

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"sigs.k8s.io/yaml"
)

// clean undoes what editors add. A carriage return after #!/bin/bash names an interpreter that does not exist.
func clean(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

var (
	mimeStart = regexp.MustCompile(`(?i)^(content-type|mime-version)\s*:`)
	errorLine = regexp.MustCompile(`(?:line |userData:)(\d+)`)

	// formats maps the first line of a document, without its spaces and in lower case, to its type and true spelling.
	formats = map[string]struct{ contentType, firstLine string }{
		"#cloud-config":    {"text/cloud-config", "#cloud-config"},
		"#cloud-boothook":  {"text/cloud-boothook", "#cloud-boothook"},
		"#include":         {"text/x-include-url", "#include"},
		"##template:jinja": {"text/jinja2", "## template: jinja"},
	}
)

// Multipart is the content type of user data that brings its own MIME headers.
const Multipart = "multipart/mixed"

// Recognize returns the content type that a document's first line declares, or "", and the document with that line
// spelled as cloud-init needs it.
func Recognize(text string) (contentType, spelled string) {
	first, rest, _ := strings.Cut(text, "\n")
	switch format, known := formats[strings.ToLower(strings.Join(strings.Fields(first), ""))]; {
	case known:
		return format.contentType, format.firstLine + "\n" + rest
	case strings.HasPrefix(text, "#!"):
		return "text/x-shellscript", text
	case mimeStart.MatchString(text):
		return Multipart, text
	default:
		return "", text
	}
}

// split turns the user's data into parts.
func split(text string) ([]part, error) {
	contentType, text := Recognize(strings.TrimLeftFunc(text, unicode.IsSpace))
	if text == "" {
		return nil, nil
	}
	switch contentType {
	case "":
		return nil, errors.New("userData must begin with #! for a script, with #cloud-config, or with MIME headers: add that first line, and do not encode it in base64")
	case Multipart:
		return splitMIME(text)
	case "text/x-shellscript":
		return []part{textPart(contentType, "user-data.sh", text)}, nil
	case "text/cloud-config":
		if _, err := yaml.YAMLToJSON([]byte(text)); err != nil {
			return nil, fmt.Errorf("userData is a cloud-config that is not valid YAML: fix it near %s", place(err))
		}
	}
	return []part{textPart(contentType, "user-data", text)}, nil
}

// place keeps only the line of a parser's error, since the rest may quote the user data.
func place(err error) string {
	if m := errorLine.FindStringSubmatch(err.Error()); m != nil {
		return "line " + m[1]
	}
	return "its start"
}
