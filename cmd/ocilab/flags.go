package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// parsed is a flag whose value is checked and tidied as it is read.
type parsed[T any] struct {
	into  *T
	kind  string
	parse func(string) (T, error)
}

func (p parsed[T]) Type() string   { return p.kind }
func (p parsed[T]) String() string { return "" }

func (p parsed[T]) Set(text string) (err error) {
	*p.into, err = p.parse(strings.TrimSpace(text))
	return err
}

// nonEmpty refuses "", which a script's unset variable gives and which would match everything.
func nonEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty: give a value, or leave the flag out")
	}
	return text, nil
}

func parseAD(text string) (int, error) {
	for ad := 1; ad <= 3; ad++ {
		for _, spelling := range []string{strconv.Itoa(ad), "AD-" + strconv.Itoa(ad), ocisim.Zone(ad), ocisim.ADName(ad)} {
			if strings.EqualFold(text, spelling) {
				return ad, nil
			}
		}
	}
	return 0, errors.New("use 1, 2 or 3")
}

func parseCapacityType(text string) (ocisim.CapacityType, error) {
	switch t := ocisim.CapacityType(strings.ToLower(text)); t {
	case ocisim.Spot, ocisim.OnDemand, ocisim.Reserved:
		return t, nil
	case "preemptible":
		return ocisim.Spot, nil
	}
	return "", errors.New("use spot or on-demand")
}

func parseFreeOCPUs(text string) (float64, error) {
	if strings.EqualFold(text, "unlimited") {
		return ocisim.Unlimited, nil
	}
	n, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, errors.New("use a whole number from 0 up, or unlimited")
	}
	return float64(n), nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("use a whole number from 1 up, or leave the flag out for no end")
	}
	return n, nil
}

func parseCNI(text string) (ocisim.CNI, error) {
	if cni := ocisim.CNI(strings.ToLower(text)); cni == ocisim.Flannel || cni == ocisim.VCNNative {
		return cni, nil
	}
	return "", errors.New("use flannel or vcn-native")
}

func placeFlags(cmd *cobra.Command, shape *string, ad *int) {
	cmd.Flags().Var(parsed[string]{shape, "shape", nonEmpty}, "shape", "only this shape, such as VM.Standard.E5.Flex")
	cmd.Flags().Var(parsed[int]{ad, "1|2|3", parseAD}, "ad", "only this availability domain")
}

func capacityTypeFlag(cmd *cobra.Command, into *ocisim.CapacityType) {
	cmd.Flags().Var(parsed[ocisim.CapacityType]{into, "spot|on-demand", parseCapacityType}, "capacity-type", "only this capacity type")
}
