package bootstrap

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func customNode(userData string) Node {
	return testNode(v1alpha1.OCINodeClassSpec{Image: v1alpha1.Image{Family: v1alpha1.ImageFamilyCustom}, UserData: userData})
}

func TestATemplateThatDoesTooMuchWorkIsRefused(t *testing.T) {
	const steps, text = "more than 100000 steps", "more than 1 MiB"
	doubling := `{{define "t0"}}{{end}}`
	for i := 1; i <= 60; i++ {
		doubling += fmt.Sprintf(`{{define "t%d"}}{{template "t%d"}}{{template "t%[2]d"}}{{end}}`, i, i-1)
	}
	growing := func(call string) string { return `{{$s := "hunter2'<\\"}}{{range 60}}{{$s = ` + call + `}}{{end}}` }
	for name, c := range map[string]struct{ userData, want string }{
		"a long loop":              {"{{range 999999999999}}{{end}}", steps},
		"nested loops":             {"{{range 999}}{{range 999}}{{range 999}}{{range 999}}{{end}}{{end}}{{end}}{{end}}", steps},
		"a loop that continues":    {"{{range 999999999999}}{{continue}}{{end}}", steps},
		"a loop within others":     {"{{if false}}{{else}}{{with 1}}{{range 0}}{{else}}{{range 999999999999}}{{end}}{{end}}{{end}}{{end}}", steps},
		"a loop with a long body":  {"{{range 9000}}{{$a := and" + strings.Repeat(" (not 0)", 9000) + "}}{{end}}", steps},
		"templates that branch":    {doubling + `{{template "t60"}}`, steps},
		"a template that recurses": {`{{define "t"}}` + strings.Repeat("{{if 1}}", 1000) + `{{template "t"}}` + strings.Repeat("{{end}}", 1000) + `{{end}}{{template "t"}}`, steps},
		"print":                    {growing("print $s $s"), text},
		"println":                  {growing("println $s $s"), text},
		"printf":                   {growing(`printf "%s%s" $s $s`), text},
		"quote":                    {growing("quote $s"), text},
		"html":                     {growing("html $s $s"), text},
		"js":                       {growing("js $s"), text},
		"urlquery":                 {growing("urlquery $s $s"), text},
		"wide verbs":               {`{{$s := printf "` + strings.Repeat("%999999[1]d", 20000) + `" 1}}`, text},
		"widths from arguments":    {`{{$s := printf "` + strings.Repeat("%[1]*[1]d", 20000) + `" -999999}}`, text},
		"one argument many times":  {`{{$s := printf "%500000d" 1}}{{$s = printf "` + strings.Repeat("%[1]s", 40000) + `" $s}}`, text},
		"unclosed indexes":         {`{{$s := printf "` + strings.Repeat("%[%", 80000) + `"}}`, text},
		"long input, short output": {`{{range 9000}}{{$s := printf "%` + strings.Repeat("-", 200000) + `d" 1}}{{end}}`, text},
		"many arguments":           {`{{$s := printf "%500000d" 1}}{{$s = print` + strings.Repeat(" $s", 40000) + `}}`, text},
	} {
		t.Run(name, func(t *testing.T) {
			if got := fmt.Sprint(Check(customNode(c.userData).Class)); !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
				t.Errorf("want %q and no secret, got %q", c.want, got)
			}
		})
	}
}

func TestAnOrdinaryTemplateRendersAsWritten(t *testing.T) {
	const userData = `{{define "disk"}}{{printf "/dev/nvme%dn1:%-4s|%*d" . "a" 3 7}}{{end -}}
{{range $i := 5}}{{if eq $i 1}}{{continue}}{{else if eq $i 3}}{{break}}{{end}}{{template "disk" $i}} {{end -}}
{{print .MaxPods 1 "a"}} {{.ClusterDNS | quote}} {{html "<"}} {{js "'"}} {{urlquery "a b"}} {{printf "sleep 99999999 %s" "s"}} {{println "end"}}`
	const want = `/dev/nvme0n1:a   |  7 /dev/nvme2n1:a   |  7 110 1a '10.96.5.5' &lt; \' a+b sleep 99999999 s end` + "\n"
	if got, err := customNode(userData).userData(); string(got) != want || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	if got, err := customNode(" ").userData(); len(got) > 0 || err != nil {
		t.Errorf("an empty template gave %q and %v", got, err)
	}
}
