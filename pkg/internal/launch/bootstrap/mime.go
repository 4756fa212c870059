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
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
)

// part is one part of a cloud-init multipart.
type part struct {
	header textproto.MIMEHeader
	body   []byte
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
