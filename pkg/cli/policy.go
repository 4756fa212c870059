package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/policy"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// statementsPerPolicy is OCI's limit.
const statementsPerPolicy = 50

// policyOutput is the command's JSON, and so a promise. examples/terraform reads it.
type policyOutput struct {
	Statements []string `json:"statements"`
	// DynamicGroup is that of the nodes. It is left out outside OKE.
	DynamicGroup        *dynamicGroup `json:"dynamicGroup,omitempty"`
	NodeCompartmentIDs  []string      `json:"nodeCompartmentIDs"`
	StreamCompartmentID string        `json:"streamCompartmentID,omitempty"`
}

type dynamicGroup struct {
	Name           string `json:"name"`
	IdentityDomain string `json:"identityDomain,omitempty"`
	MatchingRule   string `json:"matchingRule"`
}

// policyFlags are what the user gave, beside the connection.
type policyFlags struct {
	paths             []string
	identity          policy.Identity
	nodeGroup         string
	streamCompartment string
	located           map[string]string
}

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Print the IAM policy statements that an installation needs",
		Long: `Policy prints the IAM statements for the controller and its nodes, one to a line. It changes nothing.

With --cluster-id and --compartment-id it works from the flags and files alone, and connects to nothing. Otherwise it
connects as doctor does: it reads the installed settings and OCINodeClasses, and looks up compartments in OCI.`,
		Example: "  karpenter-oci policy --cluster-id ocid1.cluster... --compartment-id ocid1.compartment... -f nodepools.yaml\n  karpenter-oci policy   # for what is installed",
		Args:    cobra.NoArgs,
	}
	connection, output, flags := connectionFlags(cmd), outputFlag(cmd), cmd.Flags()
	var given policyFlags
	flags.StringArrayVarP(&given.paths, "filename", "f", nil, "cover the OCINodeClasses of this `file` too, or - for standard input")
	flags.StringVar(&given.identity.Auth, "auth-mode", "", "the controller's auth.mode (default: the installed one, or workload-identity)")
	flags.StringVar(&given.identity.ServiceAccount, "service-account", "", "its serviceAccount.name, for workload identity (default: the installed one, or karpenter)")
	flags.StringVar(&given.identity.Group, "controller-group", "karpenter-controller", "its group or dynamic group in the other modes, by name or OCID")
	flags.StringVar(&given.nodeGroup, "node-group", "karpenter-nodes", "the dynamic group of the nodes, by name or OCID")
	flags.StringVar(&given.identity.Domain, "identity-domain", "", "the identity domain of both groups, unless it is the default one")
	flags.StringVar(&given.streamCompartment, "stream-compartment-id", "", "the compartment of the stream of preemption notices, which need not exist yet")
	flags.StringToStringVar(&given.located, "compartment-of", nil, "the compartment of a resource or a tag namespace, as `OCID=COMPARTMENT` or NAMESPACE=COMPARTMENT")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		given.tidy()
		planned, err := readPlanned(given.paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		installation, err := given.describe(cmd.Context(), connection, planned.Classes)
		if err != nil {
			return err
		}
		needed, err := installation.Plan()
		if err != nil {
			return err
		}
		out := policyOutput{
			Statements:         needed.Statements(func(iam.Grant) bool { return true }),
			NodeCompartmentIDs: needed.NodeCompartments(), StreamCompartmentID: installation.StreamCompartmentID,
		}
		if installation.Cluster.IsOKE() {
			out.DynamicGroup = &dynamicGroup{Name: given.nodeGroup, IdentityDomain: given.identity.Domain, MatchingRule: needed.MatchingRule()}
		}
		printPolicyNotes(cmd, out, needed.Guessed)
		if *output == asJSON {
			return writeJSON(cmd, out)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(out.Statements, "\n"))
		return err
	}
	return cmd
}

func (f *policyFlags) tidy() {
	for _, text := range []*string{&f.identity.Auth, &f.identity.ServiceAccount, &f.identity.Group, &f.identity.Domain, &f.nodeGroup, &f.streamCompartment} {
		*text = strings.TrimSpace(*text)
	}
	f.identity.Auth = strings.ToLower(f.identity.Auth)
	f.located = lo.MapEntries(f.located, func(resource, compartment string) (string, string) {
		return strings.TrimSpace(resource), strings.TrimSpace(compartment)
	})
}

// describe gathers the installation from the flags and files, and from the cluster and OCI if those leave it open.
func (f *policyFlags) describe(ctx context.Context, c *connection, classes []v1alpha1.OCINodeClass) (policy.Installation, error) {
	in := policy.Installation{Classes: classes, Located: f.located, StreamCompartmentID: f.streamCompartment}
	found := &remote.Installation{Settings: settings.Defaults()}
	err := found.Settings.ReadEnv(func(name string) string { return c.options.Overrides[name] })
	switch given := found.Settings; {
	case err != nil:
	case given.Cluster.ID != "" && given.Cluster.CompartmentID != "":
		in.Cluster, in.DualStack = given.Cluster, given.Cluster.IPFamilies == "dual-stack"
		hasPodNetwork := slices.ContainsFunc(classes, func(c v1alpha1.OCINodeClass) bool { return len(c.Spec.PodNetwork.SubnetSelectorTerms) > 0 })
		in.VCNNative = given.Cluster.CNI == "vcn-native" || given.Cluster.CNI == "" && hasPodNetwork
		if given.StreamID != "" {
			in.StreamCompartmentID = cmp.Or(in.StreamCompartmentID, in.Located[given.StreamID], given.Cluster.CompartmentID)
		}
	default:
		if found, err = lookUpInstallation(ctx, c, &in); err != nil {
			err = fmt.Errorf("%w. To work without a connection, give --cluster-id and --compartment-id", err)
		}
	}
	if err != nil {
		return in, err
	}
	identity, installed := f.identity, policy.IdentityOf(found, strings.TrimSpace(c.options.Namespace))
	identity.Auth, identity.Namespace, identity.ServiceAccount = cmp.Or(identity.Auth, installed.Auth), installed.Namespace, cmp.Or(identity.ServiceAccount, installed.ServiceAccount)
	if in.Controller, err = identity.Subject(in.Cluster); err != nil {
		return in, err
	}
	in.Nodes, err = iam.Group(iam.DynamicGroup, identity.Domain, f.nodeGroup)
	return in, err
}

// lookUpInstallation keeps an applied NodeClass beside a file's of the same name, since its nodes run until they are replaced.
func lookUpInstallation(ctx context.Context, c *connection, in *policy.Installation) (*remote.Installation, error) {
	found, err := c.find(ctx)
	if err != nil {
		return nil, err
	}
	var applied v1alpha1.OCINodeClassList
	if err := found.Kube.List(ctx, &applied); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	in.Classes = append(in.Classes, applied.Items...)
	cloud, err := found.Connect()
	if err != nil {
		return nil, err
	}
	return found, in.LookUp(ctx, cloud)
}

// printPolicyNotes writes to standard error, so that the statements can be pasted as they are.
func printPolicyNotes(cmd *cobra.Command, out policyOutput, guessed []string) {
	if g := out.DynamicGroup; g != nil {
		cmd.PrintErrf("The dynamic group %s needs this rule: %s\n", g.Name, g.MatchingRule)
	}
	if out.StreamCompartmentID == "" {
		cmd.PrintErrln("There is no statement for preemption notices. If you use spot, add --stream-compartment-id.")
	} else {
		cmd.PrintErrf("The stream must be in %s. If it is elsewhere, give --stream-compartment-id.\n", out.StreamCompartmentID)
	}
	for _, id := range guessed {
		cmd.PrintErrf("%q is taken to be in the default compartment. If it is elsewhere, add --compartment-of.\n", id)
	}
	if len(out.Statements) > statementsPerPolicy {
		cmd.PrintErrf("A policy holds %d statements, so divide these %d among several.\n", statementsPerPolicy, len(out.Statements))
	}
}
