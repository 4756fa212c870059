package settings

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// Setting is one value that can be given as a flag, an environment variable or a chart value.
type Setting struct {
	Flag       string
	ChartValue string
	Default    string
	set        func(string) error
	Help       string
}

// Env is the name of the environment variable.
func (s Setting) Env() string { return strings.ToUpper(strings.ReplaceAll(s.Flag, "-", "_")) }

// Defaults returns the settings as they are when nothing is given.
func Defaults() Settings {
	var s Settings
	for _, setting := range s.Declared() {
		lo.Must0(setting.set(setting.Default))
	}
	return s
}

// AddFlags declares the flags. Each one that is given overwrites its field of s.
func (s *Settings) AddFlags(flags *flag.FlagSet) {
	for _, setting := range s.Declared() {
		help := fmt.Sprintf("%s [$%s]", strings.ReplaceAll(setting.Help, "`", ""), setting.Env())
		if setting.Default != "" {
			help += fmt.Sprintf(" (default %s)", setting.Default)
		}
		flags.Func(setting.Flag, help, setting.set)
	}
}

// ReadEnv overwrites each field whose variable is set and not blank.
func (s *Settings) ReadEnv(getenv func(string) string) error {
	var errs []error
	for _, setting := range s.Declared() {
		value := getenv(setting.Env())
		if strings.TrimSpace(value) == "" {
			continue
		}
		if err := setting.set(value); err != nil {
			errs = append(errs, fmt.Errorf("%s is %q: %w", s.name(setting.Flag), value, err))
		}
	}
	return errors.Join(errs...)
}

// name gives all the names of a setting, since the reader of an error may have used any of them.
func (s *Settings) name(flagName string) string {
	setting, _ := lo.Find(s.Declared(), func(d Setting) bool { return d.Flag == flagName })
	if setting.ChartValue == "" {
		return fmt.Sprintf("--%s ($%s)", setting.Flag, setting.Env())
	}
	return fmt.Sprintf("%s (--%s, $%s)", setting.ChartValue, setting.Flag, setting.Env())
}

func text(field *string) func(string) error {
	return func(value string) error {
		*field = strings.TrimSpace(value)
		return nil
	}
}

func choice(field *string, choices ...string) func(string) error {
	return func(value string) error {
		value = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(value)), "_", "-")
		if !slices.Contains(choices, value) {
			return fmt.Errorf("use one of %s", strings.Join(lo.Compact(choices), ", "))
		}
		*field = value
		return nil
	}
}

func toggle(field *bool) func(string) error {
	return func(value string) error {
		on, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
		if err != nil {
			return errors.New("use true or false")
		}
		*field = on
		return nil
	}
}

// optionalCount leaves the field zero for an empty value.
func optionalCount(field *int) func(string) error {
	return func(value string) error {
		value = strings.TrimSpace(value)
		n, err := strconv.Atoi(value)
		if value != "" && (err != nil || n < 1) {
			return errors.New("use a whole number of at least 1")
		}
		*field = n
		return nil
	}
}

func duration(field *time.Duration) func(string) error {
	return func(value string) error {
		d, err := time.ParseDuration(strings.ToLower(strings.TrimSpace(value)))
		if err != nil || d <= 0 {
			return errors.New("use a positive duration with its unit, such as 30s or 5m")
		}
		*field = d
		return nil
	}
}
