package convert

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

// longestUserData is the limit of an OCINodeClass's userData.
const longestUserData = 256 << 10

var (
	// namesInstaller matches whatever fetches, changes or runs the programs that join a node to OKE.
	namesInstaller = regexp.MustCompile(`oke_init_script|oke-init\.(sh|service)|oke-install\.sh|\boke["',\s]+bootstrap\b`)
	// namesKubeletFlags matches the other ways in which cloud-init can give the kubelet its flags.
	namesKubeletFlags = regexp.MustCompile(`(?i)kubelet[-_](extra[-_])?args|register-?with-?taints|kubelet-config|kubelet\.service`)
)

// cloudInit is a managed node's user data without OKE's installer, which the provider runs itself. Its notes never quote
// the user data, since that may hold secrets.
type cloudInit struct {
	at                    value
	beforeJoin, afterJoin string
	kubeletArgs           []string
	// joined says that a part which runs the installer has been read.
	joined bool
	// runs counts the commands that run the installer.
	runs int
}

func readCloudInit(at value) cloudInit {
	c := cloudInit{at: at}
	text, err := unpack(at.raw())
	if err == nil {
		c.beforeJoin, err = bootstrap.Rewrite(text, c.readPart)
	}
	if err != nil {
		at.note("not carried over, nor any taints or kubelet flags in it: %v", err)
	}
	return c
}

// unpack decodes user data as cloud-init does.
func unpack(encoded string) (string, error) {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(encoded), ""), "="))
	if unzipped, notZipped := gzip.NewReader(bytes.NewReader(data)); err == nil && notZipped == nil {
		data, err = io.ReadAll(io.LimitReader(unzipped, longestUserData+1))
	}
	switch {
	case len(data) > longestUserData:
		return "", fmt.Errorf("it has more than %d KiB", longestUserData>>10)
	case err != nil || !utf8.Valid(data):
		return "", errors.New("it is not text in base64, plain or compressed with gzip")
	default:
		return string(data), nil
	}
}

func (c *cloudInit) note(part bootstrap.Part, format string, args ...any) {
	c.at.note("part %.60q: %s", part.Name, fmt.Sprintf(format, args...))
}

// readPart returns what is to run before the node joins.
func (c *cloudInit) readPart(part bootstrap.Part) string {
	text, isScript := part.Text, part.ContentType == "text/x-shellscript"
	earlier := c.afterJoin
	switch installs := namesInstaller.MatchString(text); {
	case !utf8.ValidString(text):
		c.note(part, "not carried over, nor any taints or kubelet flags in it: it is not text")
		return ""
	case installs && isScript:
		text = c.readScript(part)
	case installs && part.ContentType == "text/cloud-config":
		text = c.readConfig(part)
	case installs:
		c.note(part, "not carried over, nor any taints or kubelet flags in it: it runs OKE's installer, and is neither a script nor a cloud-config")
		return ""
	case isScript && c.joined:
		c.note(part, "now runs before the node joins: if it needs the kubelet, move it to postJoinScript")
	}
	if namesKubeletFlags.MatchString(text + strings.TrimPrefix(c.afterJoin, earlier)) {
		c.note(part, "kept, but it seems to configure the kubelet: move any taints, labels and reserved resources to their fields, where Karpenter sees them")
	}
	return text
}

// readConfig takes the installer out of runcmd, where Oracle's instructions for Ubuntu have it.
func (c *cloudInit) readConfig(part bootstrap.Part) string {
	roots, err := manifest.ReadValues(strings.NewReader(part.Text))
	config := lo.FirstOrEmpty(roots)
	if commands := manifest.Field(config, "runcmd"); err == nil && commands != nil {
		script := part
		script.Text = "#!/bin/sh\n" + strings.Join(lo.Map(commands.Content, func(entry *yaml.Node, _ int) string { return commandLine(entry) }), "\n")
		_, before, _ := strings.Cut(c.readScript(script), "\n")
		commands.Content = lo.Ternary(before == "", nil, []*yaml.Node{manifest.Text(before)})
		config.HeadComment, config.Content[0].HeadComment = "", ""
		if rest, err := yaml.Marshal(config); err == nil && !namesInstaller.Match(rest) {
			return lo.Ternary(before == "" && len(config.Content) == 2, "", "#cloud-config\n"+string(rest))
		}
	}
	c.note(part, "not carried over, nor any taints or kubelet flags outside its runcmd: it uses OKE's installer there, so copy the rest of it to userData")
	return ""
}

// commandLine reads an entry of runcmd, which is a line of shell or a list of words.
func commandLine(entry *yaml.Node) string {
	if entry.Kind != yaml.SequenceNode {
		return entry.Value
	}
	words := lo.Map(entry.Content, func(word *yaml.Node, _ int) string {
		if quoted, err := syntax.Quote(word.Value, syntax.LangPOSIX); err == nil {
			return quoted
		}
		// Quote refuses line breaks and tabs, which single quotes keep.
		return "'" + strings.ReplaceAll(word.Value, "'", `'\''`) + "'"
	})
	if len(words) == 3 && words[1] == "-c" && slices.Contains(shells, words[0]) && namesInstaller.MatchString(words[2]) {
		return entry.Content[2].Value
	}
	return strings.Join(words, " ")
}
