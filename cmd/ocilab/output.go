package main

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// outputFormat is the value of -o. Unless it is JSON, a command prints for people.
type outputFormat string

const (
	tableOutput outputFormat = "table"
	jsonOutput  outputFormat = "json"
)

func outputFlag(cmd *cobra.Command, into *outputFormat) {
	cmd.Flags().VarP(parsed[outputFormat]{into, "table|json", parseOutput}, "output", "o", "print for people, or as JSON (default table)")
}

func parseOutput(text string) (outputFormat, error) {
	if format := outputFormat(strings.ToLower(text)); format == tableOutput || format == jsonOutput {
		return format, nil
	}
	return "", errors.New("use table or json")
}

func printJSON(cmd *cobra.Command, value any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
