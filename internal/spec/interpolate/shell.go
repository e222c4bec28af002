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

// maxBrackets limits the depth of the shell parser's recursion. The parser has no limit of its own.
const maxBrackets = 20_000

// FindQuoteHazards parses a shell script, and returns one entry for each of its expressions. The entry is empty if
// quote() is safe there. Otherwise it says where the expression is, such as "inside backticks".
func FindQuoteHazards(script expr.Template) ([]string, error) {
	// Each expression is replaced by a marker word. A script cannot contain its own hash, so it cannot forge a marker.
	prefix := "x" + names.Hash(script.ReplaceExprs(strconv.Itoa)) + "x"
	text := script.ReplaceExprs(func(index int) string { return prefix + strconv.Itoa(index) + "x" })
	if strings.Count(text, "(")+strings.Count(text, "{") > maxBrackets {
		return nil, fmt.Errorf("it has over %d brackets", maxBrackets)
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}

	// The walk does not see a marker inside single quotes or a comment, so such a marker keeps this default.
	hazards := slices.Repeat([]string{"inside shell quotes or a comment"}, len(script.Exprs()))
	marker := regexp.MustCompile(`([$\\]?)` + prefix + `(\d+)x`)
	var ancestors []syntax.Node
	evaluatedBy := map[syntax.Node]string{}
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil { // Walk has finished the children of the innermost ancestor.
			ancestors = ancestors[:len(ancestors)-1]
			return true
		}
		if call, ok := node.(*syntax.CallExpr); ok {
			markEvaluated(call, evaluatedBy)
		}
		if literal, ok := node.(*syntax.Lit); ok {
			for _, match := range marker.FindAllStringSubmatch(literal.Value, -1) {
				index, _ := strconv.Atoi(match[2]) // The pattern matches only digits.
				if precedingChar := match[1]; precedingChar != "" {
					hazards[index] = "right after a " + precedingChar
				} else {
					hazards[index] = describeHazard(ancestors, evaluatedBy)
				}
			}
		}
		ancestors = append(ancestors, node)
		return true
	})
	return hazards, nil
}

// describeHazard says why a single-quoted word is not safe inside the given nodes, which are listed outermost first.
// It returns "" if the word is safe.
func describeHazard(ancestors []syntax.Node, evaluatedBy map[syntax.Node]string) string {
	// Inside $( ), the double quotes further out do not matter. The other hazards still do: a value can end a backtick
	// substitution or a here-document from any depth, and arithmetic evaluates whatever it is given.
	inSubstitution := false
	for i, node := range slices.Backward(ancestors) {
		switch n := node.(type) {
		case *syntax.CmdSubst:
			if n.Backquotes {
				return "inside backticks"
			}
			inSubstitution = true
		case *syntax.Redirect:
			isHereDocument := n.Op == syntax.Hdoc || n.Op == syntax.DashHdoc
			if i+1 < len(ancestors) && (isHereDocument || ancestors[i+1] == syntax.Node(n.Hdoc)) {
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
			if !inSubstitution {
				return "inside shell quotes or ${ }"
			}
		case *syntax.Word:
			if command, found := evaluatedBy[n]; found {
				return "in text that " + command + " runs as code"
			}
		}
	}
	return ""
}

// arithmeticTests lists the operators of `[[ ]]` that evaluate their operands as arithmetic, such as -eq.
var arithmeticTests = []syntax.BinTestOperator{
	syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr,
}

// markEvaluated records the command's name in evaluatedBy for each argument that the command runs as code.
func markEvaluated(call *syntax.CallExpr, evaluatedBy map[syntax.Node]string) {
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		words[i] = word.Lit()
	}
	code := findCodeArguments(words)
	for i := 1; i < len(words); i++ {
		if words[0] == "eval" || words[0] == "trap" || code[i] != NotCode {
			evaluatedBy[call.Args[i]] = words[0]
		}
	}
}
