package bootstrap

import (
	"regexp"
	"slices"
	"strings"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var (
	// commandBreak matches what ends one command or starts another, in a script or in a cloud-config's lists.
	commandBreak = regexp.MustCompile(`[\n;&|(\[{]`)
	comment      = regexp.MustCompile(`(?m)(^|\s)#.*`)
	// installerCommand matches a command that runs the installer, and not one that only names it, such as sed or chmod.
	installerCommand = regexp.MustCompile(`^\s*((\w+=\S*|-\S*|if|then|else|do|until|!|sudo|exec|env|(\S*/)?(ba)?sh)\s+)*(\S*/)?(oke-install\.sh|oke\s+bootstrap)(\s|\)|\]|$)`)
	// punctuation drops quotes and the commas of a list, and joins continued lines.
	punctuation = strings.NewReplacer(`"`, "", "'", "", ",", " ", "\\\n", " ")
)

// runsInstaller reports whether user data appears to join the node, which the provider's own script will then do
// again. It reads text and does not run it, so it can be wrong both ways.
func runsInstaller(spec *v1alpha1.OCINodeClassSpec) bool {
	if spec.Image.Family == v1alpha1.ImageFamilyCustom {
		return false
	}
	// User data that cannot be split has no parts here, and Check reports it.
	parts, _ := split(clean(spec.UserData))
	return slices.ContainsFunc(parts, func(p part) bool {
		text := punctuation.Replace(comment.ReplaceAllString(p.decode("").Text, ""))
		// Managed node pools fetch their installer from the metadata key oke_init_script.
		return strings.Contains(text, "metadata/oke_init_script") || slices.ContainsFunc(commandBreak.Split(text, -1), installerCommand.MatchString)
	})
}
