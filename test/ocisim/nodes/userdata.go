package nodes

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const maxUnpackedBytes = 16 << 20

// cloudInit sorts user data into scripts as cloud-init does.
type cloudInit struct {
	boot []string
	// scripts run in the order of their file names, and a later part replaces one of the same name.
	scripts  map[string]string
	problems []error
}

// runUserData returns the commands that the user data would run, and what went wrong on the way.
func runUserData(encoded string) ([]command, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("user_data is not base64: %w", err)
	}
	ci := &cloudInit{scripts: map[string]string{}}
	ci.note(ci.add(textproto.MIMEHeader{}, data))
	scripts := ci.boot
	for _, name := range slices.Sorted(maps.Keys(ci.scripts)) {
		scripts = append(scripts, ci.scripts[name])
	}
	var all []command
	for _, script := range scripts {
		commands, err := parseShell(script)
		ci.note(err)
		all = append(all, commands...)
	}
	return all, errors.Join(ci.problems...)
}

func (ci *cloudInit) note(err error) {
	if err != nil {
		ci.problems = append(ci.problems, err)
	}
}

func (ci *cloudInit) add(header textproto.MIMEHeader, data []byte) error {
	data, err := unpack(header, data)
	if err != nil {
		return fmt.Errorf("unpacking user data: %w", err)
	}
	if len(header) == 0 && !bytes.HasPrefix(data, []byte("#")) && bytes.Contains(bytes.ToLower(data[:min(len(data), 4096)]), []byte("mime-version:")) {
		message, err := mail.ReadMessage(bytes.NewReader(data))
		if err != nil {
			return fmt.Errorf("reading MIME user data: %w", err)
		}
		body, _ := io.ReadAll(message.Body) // Reading from memory cannot fail.
		return ci.add(textproto.MIMEHeader(message.Header), body)
	}
	kind, params, _ := mime.ParseMediaType(header.Get("Content-Type")) // Without a type, the first line decides.
	sniffed := kind == "" || kind == "text/plain" || kind == "text/x-not-multipart" || strings.Contains(kind, "gzip")
	switch text := string(data); {
	case strings.HasPrefix(kind, "multipart/"):
		return ci.addParts(multipart.NewReader(bytes.NewReader(data), params["boundary"]))
	case kind == "text/cloud-config", sniffed && strings.HasPrefix(text, "#cloud-config"):
		return ci.addConfig(data)
	case kind == "text/cloud-boothook", sniffed && strings.HasPrefix(text, "#cloud-boothook"):
		ci.boot = append(ci.boot, text)
	case strings.HasPrefix(kind, "text/x-shellscript"), sniffed && strings.HasPrefix(text, "#!"):
		return ci.addScript(header, text)
	case sniffed && text != "":
		return errors.New("cloud-init ignores user data that starts with neither #! nor #cloud-config")
	}
	return nil
}

func unpack(header textproto.MIMEHeader, data []byte) (_ []byte, err error) {
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		if data, err = base64.StdEncoding.DecodeString(string(data)); err != nil {
			return nil, err
		}
	}
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, maxUnpackedBytes))
}

func (ci *cloudInit) addParts(r *multipart.Reader) error {
	for {
		part, err := r.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("reading MIME user data: %w", err)
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return fmt.Errorf("reading MIME user data: %w", err)
		}
		ci.note(ci.add(part.Header, data))
	}
}

func (ci *cloudInit) addScript(header textproto.MIMEHeader, script string) error {
	if first, _, _ := strings.Cut(script, "\n"); !strings.HasPrefix(first, "#!") || strings.HasSuffix(first, "\r") {
		return errors.New("a script cannot run: its first line must start with #! and end without a carriage return")
	}
	_, params, _ := mime.ParseMediaType(header.Get("Content-Disposition")) // A part need not have a name.
	ci.scripts[cmp.Or(params["filename"], fmt.Sprintf("part-%03d", len(ci.scripts)+1))] = script
	return nil
}

func (ci *cloudInit) addConfig(data []byte) error {
	var config struct {
		Bootcmd, Runcmd []json.RawMessage
		WriteFiles      []struct{ Path, Content, Encoding string } `json:"write_files"`
	}
	if err := yaml.Unmarshal(data, &config); err != nil {
		return errors.New("a cloud-config part is not valid YAML") // The parser's message would quote user data.
	}
	ci.boot = append(ci.boot, configScript(config.Bootcmd))
	for _, file := range config.WriteFiles {
		write := "printf %s "
		if file.Encoding == "b64" || file.Encoding == "base64" {
			write = "base64 -d <<<"
		}
		ci.boot = append(ci.boot, write+quote(file.Content)+" >"+quote(file.Path))
	}
	ci.scripts["runcmd"] += configScript(config.Runcmd)
	return nil
}

// configScript joins entries that are each a line of shell or a list of words.
func configScript(entries []json.RawMessage) string {
	var script strings.Builder
	for _, entry := range entries {
		var line string
		var words []string
		if json.Unmarshal(entry, &line) != nil && json.Unmarshal(entry, &words) == nil {
			for _, w := range words {
				line += quote(w) + " "
			}
		}
		script.WriteString(line + "\n")
	}
	return script.String()
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
