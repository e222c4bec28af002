package translate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/client-go/util/jsonpath"
)

// JSONPath translates a kubectl template, such as `{.metadata.name}`. The value is the text that kubectl would print.
func JSONPath(of Value, template string) (Value, error) {
	parsed, err := jsonpath.Parse("", template)
	if err != nil {
		return Value{}, fmt.Errorf("not a valid JSONPath: %w", err)
	}
	var pieces []Value
	for _, node := range parsed.Root.Nodes {
		found, several, err := applyPathNode(of, false, node)
		if err != nil {
			return Value{}, err
		}
		if several {
			found = Code(String, "%s.map(e, raw(e)).join(' ')", found)
		}
		pieces = append(pieces, found.Else(Literal("")))
	}
	return Concat(pieces...), nil
}

var (
	jqPath     = regexp.MustCompile(`^(\.[A-Za-z_]\w*|\.?\[(\d*|"[^"'. |]*")\]|\s*\|\s*\.\w*)+$`)
	tagAsBound = regexp.MustCompile(`([<>]\s*)zq(\d+)tag7qz`)
)

// jqToJSONPath rewrites a jq path, without its spaces and pipes, as a JSONPath.
var jqToJSONPath = strings.NewReplacer(".[]", "[*]", "[]", "[*]", ".[", "[", `"`, "'")

// JQ translates a jq filter that is only a path. The value is the JSON that jq would print.
func JQ(of Value, filter string) (Value, error) {
	filter = strings.TrimSpace(filter)
	if filter == "." {
		return of.As(Map).Text(), nil
	}
	if !jqPath.MatchString(filter) {
		return Value{}, fmt.Errorf("the filter %.80q is more than a path: write it in CEL, over `resource`", filter)
	}
	path := strings.NewReplacer(" ", "", "|", "").Replace(filter)
	found, several, err := followPath(of, "{"+jqToJSONPath.Replace(path)+"}")
	if several {
		return Code(String, `%s.map(e, toJSON(e)).join('\n')`, found), err
	}
	return Code(String, "toJSON(%v)", found.Else(Name(Null, "null"))), err
}

// followPath translates one JSONPath. If the path can match several values, it returns the list of them.
func followPath(of Value, path string) (found Value, several bool, _ error) {
	parsed, err := jsonpath.Parse("", path)
	if err != nil {
		return Value{}, false, fmt.Errorf("not a valid JSONPath: %w", err)
	}
	return applyPathNode(of, false, parsed.Root)
}

// element is the variable for the entries of a list that a path goes through.
var element = Name(Any, "e")

// applyPathNode applies one part of a JSONPath to what the path has found so far.
// If several is true, that is a list of matches, and the part applies to each of them.
func applyPathNode(of Value, several bool, node jsonpath.Node) (found Value, _ bool, err error) {
	switch n := node.(type) {
	case *jsonpath.ListNode:
		for _, inner := range n.Nodes {
			of, several, err = applyPathNode(of, several, inner)
			if err != nil {
				break
			}
		}
		return of, several, err
	case *jsonpath.TextNode:
		return Literal(n.Text), false, nil
	case *jsonpath.IntNode:
		return Integer(n.Value), false, nil
	case *jsonpath.FloatNode:
		return float(n.Value), false, nil
	case *jsonpath.BoolNode:
		return Boolean(n.Value), false, nil
	case *jsonpath.FieldNode:
		return selectEach(of, several, n.Value), several, nil
	case *jsonpath.ArrayNode:
		from, to, stride := n.Params[0], n.Params[1], n.Params[2]
		if !from.Known && !to.Known && !stride.Known {
			return flatten(of, several), true, nil
		}
		if to.Derived && from.Value >= 0 {
			return selectEach(of, several, strconv.Itoa(from.Value)), several, nil
		}
	case *jsonpath.FilterNode:
		test, err := filterTest(n)
		return Code(List, "%s.filter(e, %v)", flatten(of, several), test), true, err
	}
	return Value{}, false, fmt.Errorf(
		"the JSONPath has a part with no counterpart (%s): use fields, positions, [*] and filters", node)
}

func selectEach(of Value, several bool, key string) Value {
	switch {
	case key == "":
		return of
	case several:
		return Code(List, "%s.map(e, %v, %v)", of, element.Select(key).Present(), element.Select(key))
	}
	return of.Select(key)
}

func flatten(of Value, several bool) Value {
	if several {
		return Code(List, "%s.flatten()", of)
	}
	return of.Else(ListOf()).As(List)
}

func filterTest(filter *jsonpath.FilterNode) (Value, error) {
	left, _, err := applyPathNode(element, false, filter.Left)
	if err != nil || filter.Operator == "exists" {
		return left.Present(), err
	}
	right, _, err := applyPathNode(element, false, filter.Right)
	return And(left.Present(), Compare(left, filter.Operator, right)), err
}

// Requirements translates the condition of a resource template, which is a label selector over the paths of an
// object. It returns one condition for each requirement.
func Requirements(of Value, text string, scope Scope) ([]Value, error) {
	masked, err := Mask(text, scope)
	if err != nil {
		return nil, err
	}
	// The selector parser wants a number after < and >, so a placeholder there is written as one, with this prefix.
	const magic = "77007700"
	code := tagAsBound.ReplaceAllString(masked.Text, "${1}"+magic+"${2}")
	requirements, err := labels.ParseToRequirements(code)
	if err != nil {
		return nil, fmt.Errorf("not a valid condition: %w", err)
	}
	var tests []Value
	for _, requirement := range requirements {
		if masked.HasTags(requirement.Key()) {
			return nil, fmt.Errorf(
				"%.80q computes the path that it tests: write the condition in CEL, over `resource`", text)
		}
		field := of.Select(strings.Split(requirement.Key(), ".")...)
		var values []Value
		for _, value := range requirement.ValuesUnsorted() {
			if index, isTag := strings.CutPrefix(value, magic); isTag && code != masked.Text {
				value = "zq" + index + "tag7qz"
			}
			values = append(values, masked.Fill(value))
		}
		tests = append(tests, requirementTest(field, requirement.Operator(), values))
	}
	return tests, nil
}

func requirementTest(field Value, operator selection.Operator, values []Value) Value {
	switch operator {
	case selection.Exists:
		return field.Present()
	case selection.DoesNotExist:
		return Not(field.Present())
	case selection.GreaterThan:
		return Compare(field.Int(), ">", values[0].Int())
	case selection.LessThan:
		return Compare(field.Int(), "<", values[0].Int())
	case selection.NotEquals, selection.NotIn:
		return Not(equalsAny(field.Else(Literal("")).Text(), values))
	default:
		return equalsAny(field.Text(), values)
	}
}
