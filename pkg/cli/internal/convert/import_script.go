package convert

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"mvdan.cc/sh/v3/syntax"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

var (
	shells = []string{"bash", "sh"}
	// wrappers run the program that they are given.
	wrappers = append([]string{"sudo", "exec", "env"}, shells...)
	// helpers only fetch the installer, or report on it, if their pipeline names it.
	helpers = []string{"curl", "wget", "base64", "chmod", "tee", "echo"}
	// changeTheShell are the commands whose effect later ones may rely on, and that are not repeated after the join.
	changeTheShell = []string{"cd", "pushd", "source", ".", "eval", "read", "umask"}
	// suppliedByProvider are the installer's options that name the cluster.
	suppliedByProvider = []string{"--apiserver-endpoint", "--apiserver-host", "--kubelet-ca-cert", "--ca"}

	installerOption = regexp.MustCompile(`^--[a-z-]{1,40}$`)
)

// readScript divides a script at the command that runs OKE's installer. It returns what comes before, and keeps what
// follows for after the join. The script is parsed, and never run.
func (c *cloudInit) readScript(part bootstrap.Part) string {
	interpreter, body, _ := strings.Cut(part.Text, "\n")
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader("\n"+body), "")
	if err != nil {
		c.note(part, "not carried over, nor any taints or kubelet flags in it: it uses OKE's installer, and cannot be read as a shell script")
		return ""
	}
	known := variables{text: map[string]string{}, left: new(longestUserData)}
	var before, after []*syntax.Stmt
	var joined, inFunction bool
	for _, statement := range file.Stmts {
		known.assign(statement)
		installs, others := c.readCommands(part, statement, known)
		switch _, isFunction := statement.Cmd.(*syntax.FuncDecl); {
		case installs || known.namesInstaller(statement):
			joined, inFunction = joined || installs, inFunction || isFunction
			if others && !isFunction {
				c.note(part, "the command on line %d is not carried over, since it uses OKE's installer, which the provider runs itself", statement.Pos().Line())
			}
		case joined:
			after = append(after, statement)
		default:
			before = append(before, statement)
		}
	}
	c.joined = c.joined || joined
	if inFunction {
		c.note(part, "not carried over, since it uses OKE's installer in a function: copy whatever else it does to userData")
		return ""
	}
	if !joined && len(before) < len(file.Stmts) {
		c.note(part, "it names OKE's installer, and no command is seen to run it: add any taints or kubelet flags that it passes by hand")
	}
	if rest := printScript(interpreter, append(lo.Filter(before, func(s *syntax.Stmt, _ int) bool { return onlyDefines(s) }), after...)); len(after) > 0 && c.afterJoin == "" {
		c.afterJoin = rest
		if s, found := lo.Find(before, leavesState); found {
			c.note(part, "check whether the postJoinScript depends on line %d or the like: it has a shell of its own, which repeats only the plain definitions, and any commands in them", s.Pos().Line())
		}
	} else if len(after) > 0 {
		c.note(part, "what follows OKE's installer is not carried over, since an earlier part has become the postJoinScript")
	}
	return printScript(interpreter, before)
}

// readCommands takes the arguments of the installer wherever a statement runs it. It also reports whether the statement
// runs more than the installer and its helpers.
func (c *cloudInit) readCommands(part bootstrap.Part, statement *syntax.Stmt, known variables) (installs, others bool) {
	var pipeline *syntax.Stmt
	var aboutInstaller bool
	syntax.Walk(statement, func(node syntax.Node) bool {
		s, isStatement := node.(*syntax.Stmt)
		if !isStatement {
			return true
		}
		call, isCall := s.Cmd.(*syntax.CallExpr)
		if (isCall || isPipe(s)) && (pipeline == nil || s.Pos().After(pipeline.End())) {
			pipeline, aboutInstaller = s, known.namesInstaller(s)
		}
		if !isCall {
			return true
		}
		words := lo.DropWhile(known.words(call), func(word string) bool {
			return slices.Contains(wrappers, path.Base(word)) || strings.HasPrefix(word, "-")
		})
		switch program := path.Base(lo.FirstOrEmpty(words)); {
		case program == "oke-init.sh", program == "oke-install.sh":
			installs = true
			c.readInstallerArgs(part, words[1:], call)
		case program == "oke" && slices.Index(words, "bootstrap") == 1:
			installs = true
			c.readInstallerArgs(part, words[2:], call)
		case len(words) == 0, program == "exit", program == "echo" && len(s.Redirs) == 0, aboutInstaller && slices.Contains(helpers, program):
		default:
			others = true
		}
		return true
	})
	return installs, others
}

func isPipe(statement *syntax.Stmt) bool {
	binary, ok := statement.Cmd.(*syntax.BinaryCmd)
	return ok && (binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll)
}

func (c *cloudInit) readInstallerArgs(part bootstrap.Part, args []string, call *syntax.CallExpr) {
	if c.runs++; c.runs == 2 {
		c.note(part, "OKE's installer is run more than once, and every node now gets the taints and kubelet flags of all the runs")
	}
	if len(call.Assigns) > 0 {
		c.note(part, "the variables that line %d gives OKE's installer are not carried over: add any taints or kubelet flags in them by hand", call.Pos().Line())
	}
	for i := 0; i < len(args); i++ {
		option, text, hasValue := strings.Cut(args[i], "=")
		if !installerOption.MatchString(option) {
			c.note(part, "an argument of OKE's installer on line %d is not carried over: add any taints or kubelet flags in it by hand", call.Pos().Line())
			continue
		}
		if !hasValue && i+1 < len(args) && (option == "--kubelet-extra-args" || !strings.HasPrefix(args[i+1], "--")) {
			i++
			text = args[i]
		}
		switch {
		case option == "--kubelet-extra-args":
			c.kubeletArgs = append(c.kubeletArgs, text)
		case option == "--cluster-dns":
			c.kubeletArgs = append(c.kubeletArgs, option+"="+text)
		case !slices.Contains(suppliedByProvider, option):
			c.note(part, "the option %s of OKE's installer is not carried over", option)
		}
	}
}

// onlyDefines reports whether a statement does no more than set variables, functions or options for those after it.
func onlyDefines(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.FuncDecl, *syntax.DeclClause:
		return true
	case *syntax.CallExpr:
		return len(command.Args) == 0 || command.Args[0].Lit() == "set"
	default:
		return false
	}
}

// definesByRunning reports whether a definition runs a command, as A=$(command) does.
func definesByRunning(statement *syntax.Stmt) (runs bool) {
	syntax.Walk(statement, func(node syntax.Node) bool {
		_, isCommand := node.(*syntax.CmdSubst)
		_, isFunction := node.(*syntax.FuncDecl)
		runs = runs || isCommand
		return !isFunction
	})
	return runs
}

// leavesState reports whether a statement changes its shell in a way that repeating the definitions does not safely restore.
func leavesState(statement *syntax.Stmt) (leaves bool) {
	if onlyDefines(statement) {
		return definesByRunning(statement)
	}
	syntax.Walk(statement, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.DeclClause, *syntax.FuncDecl:
			leaves = true
		case *syntax.CallExpr:
			leaves = leaves || len(node.Args) == 0 || slices.Contains(changeTheShell, node.Args[0].Lit())
		}
		return !leaves
	})
	return leaves
}

// printScript returns "" for a script that would do nothing.
func printScript(interpreter string, statements []*syntax.Stmt) string {
	if lo.EveryBy(statements, onlyDefines) && !slices.ContainsFunc(statements, definesByRunning) {
		return ""
	}
	return interpreter + "\n" + source(&syntax.File{Stmts: statements}, syntax.Indent(2))
}

func source(node syntax.Node, options ...syntax.PrinterOption) string {
	var text strings.Builder
	// It fails only for a kind of node that is not given here, or if the writer does.
	_ = syntax.NewPrinter(options...).Print(&text, node)
	return text.String()
}
