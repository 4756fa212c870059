package convert

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

// decoded reads base64. The error quotes nothing, since scripts hold secrets.
func (v value) decoded() string {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(v.raw()), ""), "="))
	if err != nil || !utf8.Valid(data) {
		v.fail("must be text in base64: encode the script with `base64`, and do not compress it")
	}
	return string(data)
}

// useCustom makes the text the whole of the user data.
func useCustom(spec *v1alpha1.OCINodeClassSpec, v value, text string) {
	spec.Image.Family, spec.UserData = v1alpha1.ImageFamilyCustom, strings.ReplaceAll(text, "{{", `{{"{{"}}`)
	v.note("became the userData of image.family Custom. It must give the kubelet {{ .KubeletArgs }}, or nodes join without their taints and reservations")
}

// script is a part of the user data. cloud-init runs scripts in the order of their names.
type script struct{ name, text string }

func userData(scripts ...script) string {
	scripts = lo.FilterMap(scripts, func(s script, _ int) (script, bool) {
		s.text = strings.TrimLeft(strings.ReplaceAll(s.text, "\r\n", "\n"), "\ufeff \t\n")
		empty := s.text == ""
		if contentType, _ := bootstrap.Recognize(s.text); contentType == "" {
			s.text = "#!/usr/bin/env bash\n" + s.text
		}
		return s, !empty
	})
	switch {
	case len(scripts) == 0:
		return ""
	case len(scripts) == 1:
		return scripts[0].text
	}
	boundary := "PART"
	for lo.SomeBy(scripts, func(s script) bool { return strings.Contains(s.text, "--"+boundary) }) {
		boundary = fmt.Sprintf("PART%x", sha256.Sum256([]byte(boundary+scripts[0].text)))[:40]
	}
	text := fmt.Sprintf("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=%q\n\n", boundary)
	for _, s := range scripts {
		text += "--" + boundary + "\n" + s.part() + "\n"
	}
	return text + "--" + boundary + "--\n"
}

func (s script) part() string {
	contentType, text := bootstrap.Recognize(s.text)
	if contentType == bootstrap.Multipart {
		return text
	}
	header := fmt.Sprintf("Content-Type: %s; charset=\"utf-8\"\nContent-Disposition: attachment; filename=%q\n", contentType, s.name)
	// cloud-init's MIME parser mangles bytes beyond ASCII unless they are encoded.
	if utf8.RuneCountInString(text) < len(text) {
		return header + "Content-Transfer-Encoding: base64\n\n" + strings.Join(lo.ChunkString(base64.StdEncoding.EncodeToString([]byte(text)), 76), "\n")
	}
	return header + "\n" + text
}
