package nodes

import (
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// unknown stands for text that only running the script would reveal, such as the output of $(...).
const unknown = "\x00"

// command is one simple command of a script, with the variables that it inherits.
type command struct {
	words []string
	env   map[string]string
	streams
	// repeated reports whether the command is part of a loop.
	repeated bool
}

// streams is a command's here-string, and the file to which its output is redirected.
type streams struct{ input, outputFile string }

// shell reads a script without running it. It knows quoting, variables and here-documents,
// and takes every branch as taken.
type shell struct {
	rest      string
	variables map[string]string
	exported  map[string]string
	heredocs  []string
	commands  []command
	// streams belongs to the command that is being read, and loops counts the loops around it.
	streams streams
	loops   int
}

var (
	assignment = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)$`)
	variable   = regexp.MustCompile(`^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})`)
	redirect   = regexp.MustCompile(`^(\d*(<<<|<<-?|>>|>&|<&|>|<)|&>>?)[ \t]*`)
	wrappers   = []string{"if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "sudo", "exec", "env"}
	errQuote   = errors.New("a quote is never closed")
)

// parseShell returns the commands up to the first syntax error, as a shell would run them.
func parseShell(script string) ([]command, error) {
	sh := &shell{rest: script, variables: map[string]string{}, exported: map[string]string{}}
	var words []string
	for sh.rest != "" {
		var err error
		switch c := sh.rest[0]; {
		case c == ' ' || c == '\t':
			sh.rest = sh.rest[1:]
		case strings.HasPrefix(sh.rest, "\\\n"):
			sh.rest = sh.rest[2:]
		case c == '#':
			sh.rest = sh.rest[strings.IndexByte(sh.rest+"\n", '\n'):]
		case redirect.MatchString(sh.rest):
			err = sh.redirection()
		case strings.IndexByte("\n;&|()", c) >= 0:
			sh.rest = sh.rest[1:]
			sh.finish(words)
			words = nil
			if c == '\n' {
				sh.skipHeredocs()
			}
		default:
			var word string
			word, err = sh.word()
			words = append(words, word)
		}
		if err != nil {
			return sh.commands, err
		}
	}
	sh.finish(words)
	return sh.commands, nil
}

func (sh *shell) redirection() error {
	m := redirect.FindStringSubmatch(sh.rest)
	sh.rest = sh.rest[len(m[0]):]
	target, err := sh.word()
	switch m[1] {
	case "<<<":
		sh.streams.input = target
	case ">":
		sh.streams.outputFile = target
	}
	if m[2] == "<<" || m[2] == "<<-" {
		sh.heredocs = append(sh.heredocs, target)
	}
	return err
}

func (sh *shell) skipHeredocs() {
	for len(sh.heredocs) > 0 && sh.rest != "" {
		var line string
		if line, sh.rest, _ = strings.Cut(sh.rest, "\n"); strings.TrimLeft(line, "\t") == sh.heredocs[0] {
			sh.heredocs = sh.heredocs[1:]
		}
	}
}

func (sh *shell) word() (string, error) {
	var word strings.Builder
	quoted := false
	for sh.rest != "" && (quoted || strings.IndexByte(" \t\n;&|()<>", sh.rest[0]) < 0) {
		c := sh.rest[0]
		if c == '$' || c == '`' {
			word.WriteString(sh.expansion())
			continue
		}
		sh.rest = sh.rest[1:]
		switch {
		case c == '"':
			quoted = !quoted
		case c == '\'' && !quoted:
			text, rest, closed := strings.Cut(sh.rest, "'")
			if !closed {
				return "", errQuote
			}
			word.WriteString(text)
			sh.rest = rest
		case c == '\\' && sh.rest != "" && (!quoted || strings.IndexByte("$`\"\\\n", sh.rest[0]) >= 0):
			word.WriteString(strings.TrimPrefix(sh.rest[:1], "\n"))
			sh.rest = sh.rest[1:]
		default:
			word.WriteByte(c)
		}
	}
	if quoted {
		return "", errQuote
	}
	return word.String(), nil
}

func (sh *shell) expansion() string {
	if m := variable.FindStringSubmatch(sh.rest); m != nil {
		sh.rest = sh.rest[len(m[0]):]
		return sh.variables[m[1]+m[2]]
	}
	if sh.rest[0] == '`' {
		_, sh.rest, _ = strings.Cut(sh.rest[1:], "`")
		return unknown
	}
	sh.rest = sh.rest[1:]
	if sh.rest == "" || sh.rest[0] != '(' && sh.rest[0] != '{' {
		return "$"
	}
	for depth := 0; sh.rest != ""; {
		c := sh.rest[0]
		sh.rest = sh.rest[1:]
		switch c {
		case '(', '{':
			depth++
		case ')', '}':
			if depth--; depth == 0 {
				return unknown
			}
		}
	}
	return unknown
}

// finish records a command, or applies it if it only sets variables.
func (sh *shell) finish(words []string) {
	redirected := sh.streams
	sh.streams = streams{}
	switch lo.FirstOrEmpty(words) {
	case "for", "while", "until":
		sh.loops++
	case "done":
		sh.loops--
	}
	export := len(words) > 0 && words[0] == "export"
	if export {
		words = words[1:]
	}
	local := map[string]string{}
	for ; len(words) > 0; words = words[1:] {
		if m := assignment.FindStringSubmatch(words[0]); m != nil {
			local[m[1]] = m[2]
		} else if export {
			local[words[0]] = sh.variables[words[0]]
		} else if !slices.Contains(wrappers, words[0]) {
			break
		}
	}
	if len(words) == 0 {
		for name, value := range local {
			sh.variables[name] = value
			if _, already := sh.exported[name]; export || already {
				sh.exported[name] = value
			}
		}
		return
	}
	for name, value := range sh.exported {
		if _, set := local[name]; !set {
			local[name] = value
		}
	}
	sh.commands = append(sh.commands, command{words, local, redirected, sh.loops > 0})
}

// output returns what the command prints, for the few that are commonly used to write a file.
func (c command) output() string {
	switch program, args := c.words[0], c.words[1:]; {
	case program == "echo":
		return strings.Join(args, " ") + "\n"
	case program == "printf" && len(args) == 2 && args[0] == "%s":
		return args[1]
	case program == "base64" && (slices.Equal(args, []string{"-d"}) || slices.Equal(args, []string{"--decode"})) && c.input != "":
		decoded, _ := base64.StdEncoding.DecodeString(c.input) // What cannot be decoded is missing from the file.
		return string(decoded)
	}
	return unknown
}
