package convert

import (
	"regexp"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"
)

// unknownText stands for the part of a word that only running the script would reveal.
const unknownText = "\x00"

var escaped = regexp.MustCompile(`\\(["\\$ '<>;&|()])`)

// variables are those of a shell script, as far as reading it tells. The parser's own package expand is not used, since a
// line of it can take any amount of memory.
type variables struct {
	text map[string]string
	// left is how many more bytes variables may stand for.
	left *int
}

// assign notes what a statement sets. A variable that is set within a condition, a loop or a function becomes unknown.
func (v variables) assign(statement *syntax.Stmt) {
	_, isFunction := statement.Cmd.(*syntax.FuncDecl)
	certain := onlyDefines(statement) && !isFunction
	syntax.Walk(statement, func(node syntax.Node) bool {
		if a, ok := node.(*syntax.Assign); ok && a.Name != nil && !a.Naked {
			text := unknownText
			if certain && a.Array == nil && a.Index == nil {
				text = lo.Ternary(a.Append, v.text[a.Name.Value], "") + v.expand(lo.FromPtr(a.Value).Parts)
			}
			v.text[a.Name.Value] = text
		}
		return true
	})
}

func (v variables) words(call *syntax.CallExpr) []string {
	return lo.Map(call.Args, func(word *syntax.Word, _ int) string { return v.expand(word.Parts) })
}

func (v variables) expand(parts []syntax.WordPart) string {
	return strings.Join(lo.Map(parts, func(part syntax.WordPart, _ int) string {
		switch part := part.(type) {
		case *syntax.Lit:
			return escaped.ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			return part.Value
		case *syntax.DblQuoted:
			return v.expand(part.Parts)
		case *syntax.ParamExp:
			// Anything beyond $name and ${name} is no key of the map.
			if text, set := v.text[strings.Trim(source(part), "${}")]; set && len(text) <= *v.left {
				*v.left -= len(text)
				return text
			}
		}
		return unknownText
	}), "")
}

// namesInstaller reports whether a statement names OKE's installer, also by way of a variable. Comments do not count.
func (v variables) namesInstaller(statement *syntax.Stmt) (named bool) {
	syntax.Walk(statement, func(node syntax.Node) bool {
		if word, ok := node.(*syntax.Word); ok && namesInstaller.MatchString(v.expand(word.Parts)) {
			named = true
		}
		return !named
	})
	return named
}
