package bootstrap

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

// part is one part of a cloud-init multipart.
type part struct {
	header textproto.MIMEHeader
	body   []byte
}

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
			return nil, fmt.Errorf("userData is a cloud-config that is not valid YAML: mend it near %s", place(err))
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

func splitMIME(text string) ([]part, error) {
	broken := errors.New("userData is not a whole MIME multipart: check the blank line after each set of headers, and the closing --boundary-- line")
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, broken
	}
	mediaType, params, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return nil, broken
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		body, err := io.ReadAll(message.Body)
		return []part{{textproto.MIMEHeader(message.Header), body}}, err
	}
	var parts []part
	for reader := multipart.NewReader(message.Body, params["boundary"]); ; {
		p, err := reader.NextRawPart()
		// Only the bare EOF is the closing line. A wrapped one means that the text ended without it.
		if err == io.EOF && len(parts) > 0 { //nolint:errorlint
			return parts, nil
		}
		if err != nil {
			return nil, broken
		}
		body, err := io.ReadAll(p)
		if err != nil {
			return nil, broken
		}
		parts = append(parts, part{p.Header, body})
	}
}

func textPart(contentType, name, text string) part {
	p := part{body: []byte(text), header: textproto.MIMEHeader{
		"Content-Type":        {contentType + `; charset="utf-8"`},
		"Content-Disposition": {`attachment; filename="` + name + `"`},
	}}
	// cloud-init's MIME parser mangles bytes beyond ASCII unless they are encoded.
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
		p.header.Set("Content-Transfer-Encoding", "base64")
		lines := slices.Collect(slices.Chunk([]byte(base64.StdEncoding.EncodeToString(p.body)), 76))
		p.body = bytes.Join(lines, []byte("\n"))
	}
	return p
}

// join takes its boundary from a hash of the parts. It is then the same on each try, and no part can contain it.
func join(parts []part) []byte {
	hash := sha256.New()
	for _, p := range parts {
		hash.Write(p.body)
	}
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	lo.Must0(w.SetBoundary(fmt.Sprintf("%x", hash.Sum(nil)[:16])))
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", w.Boundary())
	for _, p := range parts {
		lo.Must(lo.Must(w.CreatePart(p.header)).Write(p.body))
	}
	lo.Must0(w.Close())
	return out.Bytes()
}
