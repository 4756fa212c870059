package cli

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/convert"
)

// asYAML is a format that only the import command has.
const asYAML format = "yaml"

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [NAME|OCID...]",
		Short: "Write NodePools and OCINodeClasses for the cluster's managed node pools",
		Long: fmt.Sprintf(`Import writes an OCINodeClass and NodePools for each of OKE's managed node pools, or for those that you name. Whatever
it cannot carry over is named on standard error. It changes nothing.

It reads from OCI, where you need "read cluster-node-pools" and "read clusters". With -f it connects to nothing, and reads
up to %d MiB of the output of "oci ce node-pool get" or "list". A list lacks taints, kubelet flags and cloud-init.`, manifest.MaxSize>>20),
		Example: "  karpenter-oci import web > web.yaml\n  oci ce node-pool get --node-pool-id ocid1.nodepool... | karpenter-oci import -f -",
	}
	connection, formats := connectionFlags(cmd), []string{string(asYAML), string(asJSON)}
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "read this `file`, or - for standard input, in place of OCI")
	output := cmd.Flags().StringP("output", "o", string(asYAML), "yaml or json")
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		// A shell has no place for an error, and its standard input is the terminal.
		cmd.SetIn(strings.NewReader(""))
		pools, _ := managedPools(cmd, connection, *paths, nil)
		return lo.Uniq(lo.Map(pools, func(p convert.ManagedPool, _ int) string { return p.Name })), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		chosen := strings.ToLower(*output)
		if !slices.Contains(formats, chosen) {
			return fmt.Errorf("--output is %q: use yaml or json", *output)
		}
		pools, err := managedPools(cmd, connection, *paths, names)
		if err != nil {
			return err
		}
		result, err := convert.Import(pools)
		if err != nil {
			return err
		}
		for _, note := range result.Notes {
			cmd.PrintErrf("%s: %s: %s\n", note.Object, note.Path, note.Message)
		}
		if format(chosen) == asJSON {
			return writeImportedJSON(cmd, result)
		}
		_, err = cmd.OutOrStdout().Write(result.YAML)
		return err
	}
	return cmd
}

// managedPools returns the node pools with the names or OCIDs, or all of them.
func managedPools(cmd *cobra.Command, connection *connection, paths, names []string) ([]convert.ManagedPool, error) {
	var pools []convert.ManagedPool
	read := func(source string, in io.Reader) error {
		found, err := convert.ReadManagedPools(in)
		for _, pool := range found {
			pool.Source = source
			pools = append(pools, pool)
		}
		return err
	}
	for _, path := range paths {
		file := manifest.File(path)
		if err := file.Open(cmd.InOrStdin(), func(in io.Reader) error { return read(file.String(), in) }); err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 {
		installation, err := connection.find(cmd.Context())
		if err != nil {
			return nil, err
		}
		answers, err := installation.ManagedPools(cmd.Context(), names, cmd.ErrOrStderr())
		if err != nil {
			return nil, err
		}
		for _, answer := range answers {
			if err := read("OCI's answer", bytes.NewReader(answer)); err != nil {
				return nil, err
			}
		}
	}
	return choosePools(pools, names)
}

func choosePools(pools []convert.ManagedPool, names []string) ([]convert.ManagedPool, error) {
	isNamed := func(p convert.ManagedPool, name string) bool {
		return strings.EqualFold(p.Name, name) || strings.EqualFold(p.ID, name)
	}
	for _, name := range names {
		if !slices.ContainsFunc(pools, func(p convert.ManagedPool) bool { return isNamed(p, name) }) {
			return nil, fmt.Errorf("there is no node pool %q: choose among %q, or give its OCID", name, lo.Uniq(lo.Map(pools, func(p convert.ManagedPool, _ int) string { return p.Name })))
		}
	}
	return lo.Filter(pools, func(p convert.ManagedPool, _ int) bool {
		return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return isNamed(p, name) })
	}), nil
}

// writeImportedJSON prints a List, which kubectl can apply, with the notes beside its items.
func writeImportedJSON(cmd *cobra.Command, result convert.Result) error {
	type note struct {
		Subject string `json:"subject"`
		Field   string `json:"field"`
		Message string `json:"message"`
	}
	list := struct {
		APIVersion string                       `json:"apiVersion"`
		Kind       string                       `json:"kind"`
		Items      []*unstructured.Unstructured `json:"items"`
		Notes      []note                       `json:"notes"`
	}{APIVersion: "v1", Kind: "List", Notes: lo.Map(result.Notes, func(n convert.Note, _ int) note { return note{n.Object, n.Path, n.Message} })}
	objects, err := manifest.Read(bytes.NewReader(result.YAML))
	if err != nil {
		return err
	}
	if list.Items, err = lo.MapErr(objects, func(o manifest.Object, _ int) (*unstructured.Unstructured, error) { return o.Unstructured() }); err != nil {
		return err
	}
	return writeJSON(cmd, list)
}
