package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/convert"
)

var nameSuffix = regexp.MustCompile(`^([a-z0-9.-]*[a-z0-9])?$`)

func convertCommand() *cobra.Command {
	var paths []string
	var suffix string
	cmd := &cobra.Command{
		Use:   "convert -f FILE",
		Short: "Convert the NodeClasses and NodePools of Oracle's or Zoom's provider",
		Long: fmt.Sprintf(`Convert writes the input to standard output, with the NodeClasses and NodePools of Oracle's and Zoom's providers
turned into this provider's. Each field that it cannot carry over is named on standard error.

The input is YAML or JSON of at most %d MiB and %d values: objects, or lists of them. After an error nothing
is written.`, manifest.MaxSize>>20, manifest.MaxValues),
		Example: "  kubectl get ocinodeclasses.oci.oraclecloud.com,nodepools -o yaml | karpenter-oci convert -f - --nodepool-suffix=-v2",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case len(paths) != 1:
				return errors.New("name one input with -f FILE, or -f - for standard input; join several with lines of --- between them")
			case !nameSuffix.MatchString(suffix):
				return fmt.Errorf("--nodepool-suffix is %q: use lower-case letters, digits and dashes, such as -v2", suffix)
			}
			var result convert.Result
			file := manifest.File(paths[0])
			err := file.Open(cmd.InOrStdin(), func(in io.Reader) (err error) {
				result, err = convert.Convert(in, suffix)
				return err
			})
			if err != nil {
				return err
			}
			for _, note := range result.Notes {
				cmd.PrintErrf("%s: %s\n", file, note)
			}
			_, err = cmd.OutOrStdout().Write(result.YAML)
			return err
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "the `file` to convert, or - for standard input")
	cmd.Flags().StringVar(&suffix, "nodepool-suffix", "", "add this to the names of converted NodePools and NodeOverlays, so that they can run beside the old ones")
	return cmd
}
