package bootstrap

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/samber/lo"
)

// Both limits are far beyond what it takes to write the most user data that OCI accepts, even compressed.
const (
	maxTemplateSteps = 100_000
	maxRenderedBytes = 1 << 20
)

var (
	errTooLong      = errors.New("userData expands to more than 1 MiB: shorten it")
	errTooManySteps = fmt.Errorf("the template in userData takes more than %d steps: shorten its loops, and check that no template calls itself", maxTemplateSteps)
)

// templateBudget is the work that one execution of a template may still do. Go cannot interrupt a template, and one
// can loop or fill a variable without writing anything, so limiting its output is not enough. Work is counted and not
// timed, so that the controller and the doctor give the same answer on any machine.
type templateBudget struct {
	steps int
	// bytes is for the text that functions handle, whether or not it is written.
	bytes int
}

// countSteps rewrites each template and each loop body so that, whenever it starts, it charges its syntax nodes to the
// budget. Nothing else in a template can run twice, so this bounds all the work.
func (b *templateBudget) countSteps(t *template.Template) {
	// The function is added after parsing, so the user's text cannot call it.
	t.Funcs(template.FuncMap{"spend": func(steps int) (string, error) {
		if b.steps -= steps; b.steps < 0 {
			return "", errTooManySteps
		}
		return "", nil
	}})
	for _, defined := range t.Templates() {
		chargeOnEntry(defined.Root)
	}
}

func chargeOnEntry(body *parse.ListNode) {
	call := lo.Must(parse.Parse("charge", fmt.Sprintf("{{spend %d}}", stepsOf(body)), "", "", map[string]any{"spend": true}))
	body.Nodes = slices.Concat(call["charge"].Root.Nodes, body.Nodes)
}

// stepsOf counts a syntax node and those within it. The body of a loop is left out, and is instead rewritten to charge
// the budget on each iteration.
func stepsOf(node parse.Node) int {
	if lo.IsNil(node) {
		return 0
	}
	var within []parse.Node
	switch n := node.(type) {
	case *parse.ListNode:
		within = n.Nodes
	case *parse.ActionNode:
		within = []parse.Node{n.Pipe}
	case *parse.TemplateNode:
		within = []parse.Node{n.Pipe}
	case *parse.ChainNode:
		within = []parse.Node{n.Node}
	case *parse.PipeNode:
		within = lo.FlatMap(n.Cmds, func(command *parse.CommandNode, _ int) []parse.Node { return command.Args })
	case *parse.IfNode:
		within = []parse.Node{n.Pipe, n.List, n.ElseList}
	case *parse.WithNode:
		within = []parse.Node{n.Pipe, n.List, n.ElseList}
	case *parse.RangeNode:
		chargeOnEntry(n.List)
		within = []parse.Node{n.Pipe, n.ElseList}
	}
	return 1 + lo.SumBy(within, stepsOf)
}

// textFunctions returns quote, and a replacement for each built-in function that can return more text than it is given.
func (b *templateBudget) textFunctions() template.FuncMap {
	functions := template.FuncMap{
		"quote": func(text string) (string, error) {
			return b.makeText(len(text), func() string { return quote(text) })
		},
		"printf": func(format string, args ...any) (string, error) {
			// Padding and repeated arguments let a single call ask for gigabytes, so it is judged before it is made.
			given := len(format) + lo.SumBy(args, printedSize)
			if given+printfGrowth(format, args) > b.bytes {
				return "", errTooLong
			}
			return b.makeText(given, func() string { return fmt.Sprintf(format, args...) })
		},
	}
	for name, builtIn := range map[string]func(...any) string{
		"print": fmt.Sprint, "println": fmt.Sprintln, "html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	} {
		functions[name] = func(args ...any) (string, error) {
			return b.makeText(lo.SumBy(args, printedSize), func() string { return builtIn(args...) })
		}
	}
	return functions
}

// makeText charges the budget for the bytes that a function is given or for those that it returns, whichever are more.
func (b *templateBudget) makeText(given int, build func() string) (string, error) {
	if given > b.bytes {
		return "", errTooLong
	}
	text := build()
	if b.bytes -= max(given, len(text)); b.bytes < 0 {
		return "", errTooLong
	}
	return text, nil
}

func printedSize(arg any) int {
	if text, ok := arg.(string); ok {
		return len(text)
	}
	return len(fmt.Sprint(arg))
}

var (
	// verbOptions matches what stands between a percent sign and its verb: flags, width, precision and argument indexes.
	verbOptions = regexp.MustCompile(`%[-+# .*0-9\[\]]*`)
	digits      = regexp.MustCompile(`[0-9]+`)
)

// printfGrowth estimates what printf's verbs add to its work, as if each printed the longest argument and were padded.
func printfGrowth(format string, args []any) int {
	width := func(number string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(number, "-"))
		return min(n, maxRenderedBytes)
	}
	var longest, widest int
	for _, arg := range args {
		longest = max(longest, printedSize(arg))
		if _, isText := arg.(string); !isText {
			widest = max(widest, width(fmt.Sprint(arg)))
		}
	}
	size := 0
	for _, options := range verbOptions.FindAllString(format, -1) {
		size += longest + strings.Count(options, "*")*widest + lo.SumBy(digits.FindAllString(options, -1), width)
		// For each argument index, fmt may search the whole format for the closing bracket.
		size += strings.Count(options, "[") * len(format)
	}
	return size
}
