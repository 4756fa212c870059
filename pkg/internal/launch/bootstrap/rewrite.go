package bootstrap

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Part is one part of user data, decoded.
type Part struct {
	// Name is its file name, by which cloud-init orders scripts.
	Name, ContentType, Text string
}

// Rewrite gives each part of user data to edit, in the order of their names, and returns the user data with the texts that
// edit returns. A part whose text is empty is left out.
func Rewrite(userData string, edit func(Part) string) (string, error) {
	parts, err := split(clean(userData))
	if err != nil {
		return "", err
	}
	decoded := lo.Map(parts, func(p part, i int) Part { return p.decode(fmt.Sprintf("part-%03d", i+1)) })
	order := lo.Range(len(parts))
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(decoded[a].Name, decoded[b].Name) })
	for _, i := range order {
		decoded[i].Text = edit(decoded[i])
	}
	if kind, _ := Recognize(strings.TrimSpace(clean(userData))); kind != Multipart {
		return lo.FirstOrEmpty(decoded).Text, nil
	}
	kept := lo.FilterMap(decoded, func(d Part, i int) (part, bool) {
		edited := textPart(d.ContentType, d.Name, d.Text)
		// Other headers stay, such as the Merge-Type of a cloud-config.
		parts[i].header.Del("Content-Transfer-Encoding")
		edited.header = lo.Assign(edited.header, parts[i].header)
		return edited, d.Text != ""
	})
	if len(kept) == 0 {
		return "", nil
	}
	return clean(string(join(kept))), nil
}

func (p part) decode(defaultName string) Part {
	text := string(p.body)
	if strings.EqualFold(p.header.Get("Content-Transfer-Encoding"), "base64") {
		// cloud-init too takes what it can of broken base64.
		body, _ := base64.StdEncoding.DecodeString(text)
		text = string(body)
	}
	// Either header may be missing.
	contentType, _, _ := mime.ParseMediaType(p.header.Get("Content-Type"))
	_, disposition, _ := mime.ParseMediaType(p.header.Get("Content-Disposition"))
	if declared, _ := Recognize(text); contentType == "" || contentType == "text/plain" {
		contentType = cmp.Or(declared, "text/plain")
	}
	return Part{Name: cmp.Or(disposition["filename"], defaultName), ContentType: contentType, Text: text}
}
