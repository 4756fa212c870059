package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/why"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// subject is the pod or node that is asked about.
type subject struct {
	kind subjectKind
	name string
}

type subjectKind string

const (
	podKind  subjectKind = "Pod"
	nodeKind subjectKind = "Node"
)

// subjectKinds has kubectl's names. A NodeClaim stands for its node, which may not have joined yet.
var subjectKinds = map[string]subjectKind{
	"pod": podKind, "pods": podKind, "po": podKind, "node": nodeKind, "nodes": nodeKind, "no": nodeKind,
	"nodeclaim": nodeKind, "nodeclaims": nodeKind, "nodeclaim.karpenter.sh": nodeKind,
}

// parseSubject takes KIND/NAME or KIND NAME, as kubectl does.
func parseSubject(args []string) (subject, error) {
	given := strings.Join(args, "/")
	kind, name, _ := strings.Cut(given, "/")
	s := subject{subjectKinds[strings.ToLower(kind)], name}
	switch {
	case given == "":
		return s, errors.New("name a pod or a node: `why pod/NAME` or `why node/NAME`")
	case s.kind == "" || name == "":
		return s, fmt.Errorf("%q is neither pod/NAME nor node/NAME. For a Deployment or another workload, name one of its pods", strings.Join(args, " "))
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return s, fmt.Errorf("%q is not a name: give one pod or node, and a pod's namespace with -n", name)
	default:
		return s, nil
	}
}

func whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why (pod/NAME | node/NAME)",
		Short: "Say why a pod is pending or has moved, or why a node is what it is and has not gone",
		Long: `For a pod, why says what keeps it pending, or why it last moved. For a node, it says why it has its shape, zone and
capacity type, and what keeps it from being consolidated or replaced. The answer comes first, and then what to do.

Only a pending pod needs OCI credentials, to look up shapes. Without them, the answer covers less.`,
		Example: "  karpenter-oci why pod/web-6d4cf56db6-x7k2p -n shop\n  karpenter-oci why node/10.0.10.7 -o json",
	}
	connection, output := connectionFlags(cmd), outputFlag(cmd)
	namespace := connection.podNamespaceFlag(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return completeSubject(cmd, connection, namespace(), args, typed)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := parseSubject(args)
		if err != nil {
			return err
		}
		ctx := cmd.Context()
		installation, err := connection.find(ctx)
		if err != nil {
			return err
		}
		var answers []why.Answer
		if explainer := why.New(ctx, installation, installation.Connect); s.kind == podKind {
			answers, err = explainer.PodNamed(ctx, client.ObjectKey{Namespace: namespace(), Name: s.name})
		} else {
			answers, err = explainer.Node(ctx, s.name)
		}
		if err != nil {
			return err
		}
		return write(cmd, *output, "answers", answers, answersText)
	}
	return cmd
}

// namespaceName is the value of a flag.
type namespaceName string

func (n *namespaceName) String() string { return string(*n) }
func (*namespaceName) Type() string     { return "string" }

func (n *namespaceName) Set(text string) error {
	if *n = namespaceName(text); text != "" && len(validation.IsDNS1123Label(text)) > 0 {
		return errors.New("that is not the name of a namespace")
	}
	return nil
}

// podNamespaceFlag gives -n the meaning that it has for kubectl, and returns a reader of its value.
func (c *connection) podNamespaceFlag(cmd *cobra.Command) func() string {
	flag, given := cmd.Flags().Lookup("namespace"), new(namespaceName)
	cmd.Flags().Var(flag.Value, "controller-namespace", flag.Usage)
	flag.Value, flag.Usage = given, "the pod's namespace (default: the context's)"
	return func() string {
		// A kubeconfig that cannot be read is reported on connecting.
		ofContext, _, _ := c.clientConfig().Namespace()
		return lo.CoalesceOrEmpty(given.String(), ofContext, metav1.NamespaceDefault)
	}
}

func completeSubject(cmd *cobra.Command, c *connection, namespace string, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	kind, _, joined := strings.Cut(typed, "/")
	prefix := kind + "/"
	switch {
	case len(args) == 0 && !joined:
		return []string{"pod/", "node/"}, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	case len(args) == 1 && !joined:
		kind, prefix = args[0], ""
	case len(args) > 0:
		kind = ""
	}
	var list metav1.PartialObjectMetadataList
	list.APIVersion, list.Kind = "v1", string(subjectKinds[strings.ToLower(kind)])
	// A shell has no place for an error.
	if list.Kind != "" {
		if installation, err := c.find(cmd.Context()); err == nil {
			_ = installation.Kube.List(cmd.Context(), &list, client.InNamespace(namespace))
		}
	}
	return lo.FilterMap(list.Items, func(o metav1.PartialObjectMetadata, _ int) (string, bool) {
		return prefix + o.Name, strings.HasPrefix(prefix+o.Name, typed)
	}), cobra.ShellCompDirectiveNoFileComp
}

func answersText(answers []why.Answer) string {
	return strings.Join(lo.Map(answers, func(a why.Answer, _ int) string {
		var text strings.Builder
		for _, r := range append([]why.Reason{a.Reason}, a.Also...) {
			fmt.Fprintln(&text, r.Message)
			if r.Fix != "" {
				fmt.Fprintln(&text, "  To do:", r.Fix)
			}
		}
		for _, line := range a.Details {
			fmt.Fprintln(&text, "  -", line)
		}
		if len(a.PassedOver) > 0 {
			text.WriteString("\n" + passedOverTable(a.PassedOver))
		}
		return text.String()
	}), "\n")
}

func passedOverTable(all []placement.PassedOver) string {
	return table("PASSED OVER\tCAPACITY\tUSD/HOUR\tZONES\tCAUSE", lo.Map(all, func(o placement.PassedOver, _ int) string {
		price := lo.Ternary(o.HourlyPrice == 0, "-", fmt.Sprintf("%.4f", o.HourlyPrice))
		cause := strings.Join(lo.Compact([]string{string(o.Cause), o.Label, strings.Join(strings.Fields(o.Message), " ")}), ": ")
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s", o.InstanceType, o.CapacityType, price, strings.Join(o.Zones, ","), cause)
	}))
}
