package interpolate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// maxBrackets bounds the shell parser's recursion, which has no limit of its own.
const maxBrackets = 20_000

// FindQuoteHazards parses a shell script and tells, for each of its expressions, why a single-quoted
// word would not be safe there. The reason is empty where it would be.
func FindQuoteHazards(script expr.Template) ([]string, error) {
	// The script cannot contain its own hash, so the stand-ins cannot be forged.
	prefix := "x" + names.Hash(script.ReplaceExprs(strconv.Itoa)) + "x"
	text := script.ReplaceExprs(func(index int) string { return prefix + strconv.Itoa(index) + "x" })
	if strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		return nil, fmt.Errorf("it has over %d brackets", maxBrackets)
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}

	hazards := slices.Repeat([]string{"inside shell quotes or a comment"}, len(script.Exprs()))
	standIn := regexp.MustCompile(`([$\\]?)` + prefix + `(\d+)x`)
	var ancestors []syntax.Node
	evaluated := map[syntax.Node]string{}
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			ancestors = ancestors[:len(ancestors)-1]
			return true
		}
		if call, ok := node.(*syntax.CallExpr); ok {
			markEvaluated(call, evaluated)
		}
		if literal, ok := node.(*syntax.Lit); ok {
			for _, match := range standIn.FindAllStringSubmatch(literal.Value, -1) {
				index, _ := strconv.Atoi(match[2])
				if hazards[index] = describeHazard(ancestors, evaluated); match[1] != "" {
					hazards[index] = "right after a " + match[1]
				}
			}
		}
		ancestors = append(ancestors, node)
		return true
	})
	return hazards, nil
}

// describeHazard judges the place of a literal by the nodes around it, outermost first.
func describeHazard(ancestors []syntax.Node, evaluated map[syntax.Node]string) string {
	// Quoting starts afresh inside $( ), but a value can still end what is further out by a
	// backtick or a line of its own, and arithmetic evaluates whatever it is given.
	fresh := false
	for i, node := range slices.Backward(ancestors) {
		switch n := node.(type) {
		case *syntax.CmdSubst:
			if n.Backquotes {
				return "inside backticks"
			}
			fresh = true
		case *syntax.Redirect:
			if i+1 < len(ancestors) && (ancestors[i+1] == syntax.Node(n.Hdoc) || n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc) {
				return "in a here-document"
			}
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop:
			return "in shell arithmetic"
		case *syntax.BinaryTest:
			if slices.Contains(arithmeticTests, n.Op) {
				return "in shell arithmetic"
			}
		case *syntax.Assign:
			if i+1 == len(ancestors) || ancestors[i+1] == n.Index {
				return "in a variable's name"
			}
		case *syntax.DblQuoted, *syntax.ParamExp:
			if !fresh {
				return "inside shell quotes or ${ }"
			}
		case *syntax.Word:
			if command, found := evaluated[n]; found {
				return "in text that " + command + " runs as code"
			}
		}
	}
	return ""
}

var arithmeticTests = []syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}

// markEvaluated maps each argument that a command runs as code to the command's name.
func markEvaluated(call *syntax.CallExpr, evaluated map[syntax.Node]string) {
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		words[i] = word.Lit()
	}
	code := findCodeArguments(words)
	for i := 1; i < len(words); i++ {
		if words[0] == "eval" || words[0] == "trap" || code[i] != NotCode {
			evaluated[call.Args[i]] = words[0]
		}
	}
}
