package oci

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/ini.v1"
)

// maxFileSize bounds configuration, key and token files.
const maxFileSize = 1 << 20

// profile is one section of an OCI configuration file, laid over the DEFAULT section as the OCI CLI does it.
// The SDK's own reader knows neither that nor byte order marks, and cannot find a key beside the file.
type profile struct {
	path, name string
	values     map[string]string
}

var trailingComment = regexp.MustCompile(`(^|\s+)[#;].*$`)

func readProfile(path, name string) (profile, error) {
	path = expandHome(path)
	text, err := readText(path)
	if err != nil {
		return profile{}, fmt.Errorf("reading the OCI configuration file (in the chart, the key config of the Secret auth.secretName): %w", err)
	}
	sections, err := parseSections(text)
	if err != nil {
		return profile{}, fmt.Errorf("%s %w", path, err)
	}
	own, ok := sections[strings.ToUpper(name)]
	if !ok {
		return profile{}, fmt.Errorf("%s has no profile %q: choose one of %s", path, name, strings.Join(slices.Sorted(maps.Keys(sections)), ", "))
	}
	return profile{path: path, name: name, values: lo.Assign(sections["DEFAULT"], own)}, nil
}

// parseSections returns the settings of each section, by its name in upper case.
func parseSections(text string) (map[string]map[string]string, error) {
	// A pass phrase may hold any character, so the parser is told to leave values as they are.
	file, err := ini.LoadSources(ini.LoadOptions{
		Insensitive: true, KeyValueDelimiters: "=", IgnoreInlineComment: true, IgnoreContinuation: true, PreserveSurroundedQuote: true,
	}, []byte(text))
	// The parser's errors quote the line, which may be a secret.
	if stray, ok := errors.AsType[ini.ErrDelimiterNotFound](err); ok {
		line := slices.IndexFunc(strings.Split(text, "\n"), func(l string) bool { return strings.TrimSpace(l) == strings.TrimSpace(stray.Line) })
		return nil, fmt.Errorf("line %d is neither a [profile] nor key=value: correct or remove it", line+1)
	} else if err != nil {
		return nil, errors.New(`has a bracket or a quote that is not closed, or a line with no key: correct it, and put a value that begins with a backquote between """ and """`)
	}
	sections := map[string]map[string]string{}
	for _, section := range file.Sections() {
		name := strings.ToUpper(strings.TrimSpace(section.Name()))
		sections[name] = lo.Assign(sections[name], lo.MapValues(section.KeysHash(), func(value, key string) string {
			if key == "pass_phrase" {
				return value
			}
			return strings.TrimSpace(strings.Trim(trailingComment.ReplaceAllString(value, ""), `"'`))
		}))
	}
	return sections, nil
}

// UsesSessionToken reports whether the profile was made by `oci session authenticate`.
func UsesSessionToken(configFile, profileName string) bool {
	p, err := readProfile(configFile, profileName)
	return err == nil && p.values["security_token_file"] != ""
}

func (p profile) credentials(region string, session bool) (common.ConfigurationProvider, error) {
	p.values["region"] = cmp.Or(region, p.values["region"])
	needed := []string{"tenancy", "region", "key_file", "user", "fingerprint"}
	if session {
		needed = append(needed[:3], "security_token_file")
	}
	for _, key := range needed {
		if p.values[key] == "" {
			return nil, fmt.Errorf("profile %s of %s has no %s: add a line %s=VALUE", p.name, p.path, key, key)
		}
	}
	key, err := readText(p.file("key_file"))
	if err != nil {
		return nil, fmt.Errorf("reading the key_file of %s (a relative path starts at that file's folder): %w", p.path, err)
	}
	// A session needs no user or fingerprint, but the SDK checks that they are not empty.
	provider := common.NewRawConfigurationProvider(p.values["tenancy"], cmp.Or(p.values["user"], "session"), p.values["region"],
		strings.ToLower(cmp.Or(p.values["fingerprint"], "session")), strings.TrimSpace(key), lo.EmptyableToPtr(p.values["pass_phrase"]))
	if _, err := provider.PrivateRSAKey(); err != nil {
		return nil, fmt.Errorf("%s is not an RSA private key in PEM form, or its pass_phrase is wrong: %w", p.file("key_file"), err)
	}
	if !session {
		return provider, nil
	}
	tokens := sessionToken{provider, p.file("security_token_file")}
	if _, err := tokens.KeyID(); err != nil {
		return nil, err
	}
	return tokens, nil
}

func (p profile) file(key string) string {
	path := expandHome(p.values[key])
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(p.path), path)
}

// sessionToken reads its file for every call, since a token lasts an hour and is renewed in place.
type sessionToken struct {
	common.ConfigurationProvider
	path string
}

func (s sessionToken) KeyID() (string, error) {
	token, err := readText(s.path)
	if err != nil {
		return "", fmt.Errorf("reading the session token (run `oci session authenticate`): %w", err)
	}
	return "ST$" + strings.TrimSpace(token), nil
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// readText reads UTF-8, or UTF-16 with a byte order mark, with any line endings.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", path, err)
	}
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s is larger than 1 MiB: check the path", path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}
