package bootstrap

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"text/template"

	"github.com/samber/lo"
)

// templateData is what the user data of the Custom family can refer to. Its names are a promise to users.
type templateData struct {
	APIServerHost, APIServerURL string
	CABundle                    string
	ClusterDNS                  string
	KubernetesVersion           string
	InstanceType                string
	KubeletArgs                 string
	PrepareScript               string
	Labels, Taints              string
	MaxPods                     int
}

func (n Node) render(text string) ([]byte, error) {
	budget := &templateBudget{steps: maxTemplateSteps, bytes: maxRenderedBytes}
	t, err := template.New("userData").Funcs(budget.textFunctions()).Parse(strings.TrimLeft(text, " \t\n"))
	if err != nil {
		return nil, fmt.Errorf(`with image.family Custom, userData is a Go template (write a literal {{ as {{"{{"}}): fix it near %s`, place(err))
	}
	budget.countSteps(t)
	c := n.Class.Cluster
	var out boundedBuffer
	err = t.Execute(&out, templateData{
		APIServerHost: c.Endpoint.Host, APIServerURL: "https://" + net.JoinHostPort(c.Endpoint.Host, c.Endpoint.Port),
		CABundle: n.ca(), ClusterDNS: lo.FirstOrEmpty(n.dns()), KubernetesVersion: "v" + c.Version.String(),
		InstanceType: n.Machine.Name(), KubeletArgs: n.kubeletArgs(), Labels: n.labels(), Taints: n.taints(),
		MaxPods: n.Class.Node.MaxPods(n.Machine), PrepareScript: n.prepareScript(),
	})
	// The template package wraps these errors in a quotation of the user data, so only the bare ones are returned.
	for _, limit := range []error{errTooLong, errTooManySteps} {
		if errors.Is(err, limit) {
			return nil, limit
		}
	}
	if err != nil {
		return nil, fmt.Errorf("userData may use .APIServerHost, .APIServerURL, .CABundle, .ClusterDNS, .KubernetesVersion, .InstanceType, .KubeletArgs, .PrepareScript, .Labels, .Taints and .MaxPods: fix it near %s", place(err))
	}
	return out.buffer.Bytes(), nil
}

type boundedBuffer struct{ buffer bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.buffer.Len()+len(p) > maxRenderedBytes {
		return 0, errTooLong
	}
	return b.buffer.Write(p)
}
