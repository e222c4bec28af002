package translate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// pattern translates a function by filling its arguments into a format, as Code does.
type pattern struct {
	// argumentTypes has one letter for each argument, which is converted to that type first:
	// s for a string, i for an integer, f for a double, t for a time, and a for any value.
	argumentTypes string
	resultType    Type
	format        string
}

// orNull ends the format of a function that may find nothing.
const orNull = ".orValue(null)"

// patterns holds expr-lang's functions, Sprig's, and, after a dot, the methods of Go's times.
var patterns = map[string][]pattern{
	"len":         {{"a", Int, "size(%v)"}},
	"trim":        {{"s", String, "%s.trim()"}},
	"upper":       {{"s", String, "%s.upperAscii()"}},
	"lower":       {{"s", String, "%s.lowerAscii()"}},
	"split":       {{"ss", List, "%s.split(%v)"}, {"ssi", List, "%s.split(%v, %v)"}},
	"replace":     {{"sss", String, "%s.replace(%v, %v)"}, {"sssi", String, "%s.replace(%v, %v, %v)"}},
	"repeat":      {{"si", String, "range(%[2]v).map(n, %[1]v).join()"}},
	"join":        {{"a", String, "%s.join()"}, {"as", String, "%s.join(%v)"}},
	"indexOf":     {{"ss", Int, "%s.indexOf(%v)"}},
	"lastIndexOf": {{"ss", Int, "%s.lastIndexOf(%v)"}},
	"hasPrefix":   {{"ss", Bool, "%s.startsWith(%v)"}},
	"hasSuffix":   {{"ss", Bool, "%s.endsWith(%v)"}},
	"trimPrefix":  {{"ss", String, "%[1]s.substring(%[1]s.startsWith(%[2]v) ? size(%[2]v) : 0)"}},
	"trimSuffix":  {{"ss", String, "%[1]s.substring(0, size(%[1]v) - (%[1]s.endsWith(%[2]v) ? size(%[2]v) : 0))"}},
	"toBase64":    {{"s", String, "base64.encode(bytes(%v))"}},
	"fromBase64":  {{"s", String, "string(base64.decode(%v))"}},
	"abs":         {{"a", Any, "math.abs(%v)"}},
	"ceil":        {{"f", Float, "math.ceil(%v)"}},
	"floor":       {{"f", Float, "math.floor(%v)"}},
	"round":       {{"f", Float, "math.round(%v)"}},
	"first":       {{"a", Any, "dyn(%v)[?0]" + orNull}},
	"last":        {{"a", Any, "dyn(%[1]v)[?size(%[1]v) - 1]" + orNull}},
	"get":         {{"aa", Any, "dyn(%v)[?%v]" + orNull}},
	"take":        {{"ai", List, "%[1]s.slice(0, math.least(%[2]v, size(%[1]v)))"}},
	"keys":        {{"a", List, "%s.map(key, key)"}},
	"values":      {{"a", List, "%[1]s.map(key, %[1]s[key])"}},
	"sort":        {{"a", List, "%s.sort()"}},
	"reverse":     {{"a", List, "%s.reverse()"}},
	"uniq":        {{"a", List, "%s.distinct()"}},
	"flatten":     {{"a", List, "%s.flatten(100)"}},
	"duration":    {{"s", Duration, "duration(%v)"}},
	"date":        {{"t", Time, "%s"}},

	"sprig.contains":   {{"ss", Bool, "%[2]s.contains(%[1]v)"}},
	"sprig.regexMatch": {{"ss", Bool, "%[2]s.matches(%[1]v)"}},
	"sprig.replace":    {{"sss", String, "%[3]s.replace(%[1]v, %[2]v)"}},
	"sprig.substr": {{"iis", String,
		"%[3]s.substring(math.greatest(0, %[1]v), %[2]s < 0 ? size(%[3]v) : math.least(%[2]v, size(%[3]v)))"}},
	"sprig.join":       {{"sa", String, "%[2]s.map(entry, raw(entry)).join(%[1]v)"}},
	"sprig.quote":      {{"s", String, "toJSON(%v)"}},
	"sprig.squote":     {{"s", String, `('\'' + %s + '\'')`}},
	"sprig.nospace":    {{"s", String, `%s.split('').filter(c, c.trim() != '').join()`}},
	"sprig.has":        {{"aa", Bool, "(%s in %s)"}},
	"sprig.hasKey":     {{"as", Bool, "(%[2]s in %[1]s)"}},
	"sprig.until":      {{"i", List, "range(%v)"}},
	"sprig.add1":       {{"i", Int, "(%s + 1)"}},
	"sprig.sub":        {{"ii", Int, "(%s - %s)"}},
	"sprig.div":        {{"ii", Int, "(%s / %s)"}},
	"sprig.mod":        {{"ii", Int, "(%s %% %s)"}},
	"sprig.dateModify": {{"st", Time, "(%[2]s + duration(%[1]v))"}},
	"sprig.unixEpoch":  {{"t", String, "string(int(%v))"}},

	".Seconds": {{"a", Float, "(double(%s.getMilliseconds()) / 1000.0)"}},
	".Minutes": {{"a", Float, "(double(%s.getSeconds()) / 60.0)"}},
	".Hours":   {{"a", Float, "(double(%s.getSeconds()) / 3600.0)"}},
	".Unix":    {{"t", Int, "int(%v)"}},
	".UTC":     {{"t", Time, "%s"}},
	".Add":     {{"ta", Time, "(%s + %s)"}},
	".Sub":     {{"tt", Duration, "(%s - %s)"}},
	".Before":  {{"tt", Bool, "(%s < %s)"}},
	".After":   {{"tt", Bool, "(%s > %s)"}},
	".Year":    {{"t", Int, "%s.getFullYear()"}},
	".Day":     {{"t", Int, "%s.getDate()"}},
	".Hour":    {{"t", Int, "%s.getHours()"}},
	".Minute":  {{"t", Int, "%s.getMinutes()"}},
}

var (
	// synonyms maps the name of a function to that of another which does the same.
	synonyms = map[string]string{
		"asInt": "int", "sprig.int64": "sprig.int", "sprig.atoi": "sprig.int",
		"asFloat": "float", "sprig.float64": "float", "sprig.toString": "string",
		"toJson": "toJSON", "sprig.toJson": "toJSON", "sprig.toRawJson": "toJSON", "sprig.fromJson": "fromJSON",
		"sprig.trim": "trim", "sprig.upper": "upper", "sprig.lower": "lower",
		"sprig.b64enc": "toBase64", "sprig.b64dec": "fromBase64",
		"sprig.first": "first", "sprig.last": "last", "sprig.uniq": "uniq", "sprig.reverse": "reverse",
		"sprig.keys": "keys", "sprig.sortAlpha": "sort", "sprig.concat": "concat",
		"sprig.ceil": "ceil", "sprig.floor": "floor", "sprig.now": "now", "sprig.date_modify": "sprig.dateModify",
	}
	// swappedArguments is like synonyms, for functions that take their two arguments the other way round.
	swappedArguments = map[string]string{
		"sprig.splitList": "split", "sprig.hasPrefix": "hasPrefix", "sprig.hasSuffix": "hasSuffix",
		"sprig.trimPrefix": "trimPrefix", "sprig.trimSuffix": "trimSuffix",
		"sprig.repeat": "repeat", "sprig.date": ".Format",
	}
	// predicates holds the functions over a list. Their formats take the list, a name for its element, and the body.
	predicates = map[string]pattern{
		"map":    {resultType: List, format: "%s.map(%v, %v)"},
		"filter": {resultType: List, format: "%s.filter(%v, %v)"},
		"sortBy": {resultType: List, format: "%s.sortBy(%v, %v)"},
		"all":    {resultType: Bool, format: "%s.all(%v, %v)"},
		"any":    {resultType: Bool, format: "%s.exists(%v, %v)"},
		"one":    {resultType: Bool, format: "%s.exists_one(%v, %v)"},
		"none":   {resultType: Bool, format: "(!%s.exists(%v, %v))"},
		"count":  {resultType: Int, format: "size(%s.filter(%v, %v))"},
		"find":   {resultType: Any, format: "dyn(%s.filter(%v, %v))[?0]" + orNull},
	}
)

// call translates a call of the function with the name that is written in the manifest.
func (w *walker) call(written string, nodes []ast.Node) Value {
	name := written
	if other, found := synonyms[name]; found {
		name = other
	} else if other, found := swappedArguments[name]; found && len(nodes) == 2 {
		name, nodes = other, []ast.Node{nodes[1], nodes[0]}
	}
	if each, found := predicates[name]; found && len(nodes) == 2 {
		return w.predicate(each, nodes[0], nodes[1])
	}
	args := w.values(nodes)
	if name == "upper" || name == "lower" {
		w.scope.WarnOfDifference(written + "() changes only ASCII letters in Windlass")
	}
	for _, overload := range patterns[name] {
		if len(overload.argumentTypes) == len(args) {
			return overload.apply(args)
		}
	}
	for _, family := range []func(string, []Value) (Value, bool){w.conversion, w.variadic, w.special} {
		if value, found := family(name, args); found {
			return value
		}
	}
	return w.failf("%s() with %d arguments has no counterpart: work it out in a step",
		strings.TrimPrefix(written, "."), len(args))
}

// apply converts the arguments to their types, and fills them in.
func (p pattern) apply(args []Value) Value {
	for i, letter := range p.argumentTypes {
		switch letter {
		case 's':
			args[i] = args[i].Text()
		case 'i':
			args[i] = args[i].Int()
		case 'f':
			args[i] = args[i].Float()
		case 't':
			args[i] = args[i].time()
		}
	}
	return p.fill(args...)
}

func (p pattern) fill(args ...Value) Value {
	value := Code(p.resultType, p.format, args...)
	if strings.HasSuffix(p.format, orNull) {
		value.Optional = strings.TrimSuffix(value.Code, orNull)
	}
	return value
}

// isEmpty returns the condition that a value is empty in Sprig's sense: absent, zero, false, or without entries.
func isEmpty(value Value) Value {
	value = value.Else(Literal(""))
	if value.Type == String {
		return Compare(value, "==", Literal(""))
	}
	return Code(Bool, "(dyn(%v) in [dyn(''), 0, false, null, [], {}])", value)
}

func (v Value) time() Value {
	if v.Origin().Type == Time {
		return v.Origin()
	}
	return Code(Time, "timestamp(%v)", v)
}

// predicate translates a call such as filter(list, # > 0). The element is x, and x2 and so on in nested predicates.
func (w *walker) predicate(each pattern, list, body ast.Node) Value {
	if predicate, wrapped := body.(*ast.PredicateNode); wrapped {
		body = predicate.Node
	}
	of, element := w.value(list), Name(Any, "x")
	w.depth++
	if w.depth > 1 {
		element.Code += strconv.Itoa(w.depth)
	}
	defer func() { w.depth-- }()
	return each.fill(of, element, w.withBinding("#", element, body))
}

// conversion translates the functions that convert a value to another type. It returns false for any other.
func (w *walker) conversion(name string, args []Value) (Value, bool) {
	if len(args) != 1 {
		return Value{}, false
	}
	switch name {
	case "int":
		return args[0].Int(), true
	case "sprig.int": // Sprig gives 0 for text that is not a number.
		if text := args[0].Origin(); text.Type == String {
			return IfElse(Code(Bool, "%s.matches('^-?[0-9]+$')", text.trimmed()), text.Int(), Integer(0)), true
		}
		return args[0].Int(), true
	case "float":
		return args[0].Float(), true
	case "string":
		return args[0].Text(), true
	case "fromJSON":
		return args[0].FromJSON(), true
	case "toJSON":
		if args[0].Type == List || args[0].Type == Map {
			return args[0].Text(), true
		}
		return Code(String, "toJSON(%v)", args[0]), true
	}
	return Value{}, false
}

// variadic translates the functions that take any number of arguments. It returns false for any other.
func (w *walker) variadic(name string, args []Value) (Value, bool) {
	if name == "sprig.list" {
		return ListOf(args...), true
	}
	if len(args) == 0 {
		return Value{}, false
	}
	gives := Any
	if slices.Contains([]string{"sprig.add", "sprig.mul", "sprig.min", "sprig.max"}, name) {
		gives = Int
		for i := range args {
			args[i] = args[i].Int()
		}
	}
	fold := func(step func(Value, Value) Value) (Value, bool) {
		total := args[0]
		for _, arg := range args[1:] {
			total = step(total, arg)
		}
		return total, true
	}
	listed := strings.TrimSuffix(ListOf(args...).Code[1:], "]")
	switch name {
	case "min", "sprig.min":
		return Name(gives, "math.least("+listed+")"), true
	case "max", "sprig.max":
		return Name(gives, "math.greatest("+listed+")"), true
	case "sprig.add":
		return fold(func(a, b Value) Value { return Arithmetic(a, "+", b) })
	case "sprig.mul":
		return fold(func(a, b Value) Value { return Arithmetic(a, "*", b) })
	case "concat":
		return fold(func(a, b Value) Value { return binary(List, sum, a, "+", b) })
	case "sprig.cat":
		return fold(func(a, b Value) Value { return Concat(a, Literal(" "), b) })
	}
	return Value{}, false
}

// special translates the functions that fit no pattern. It returns false for any other.
func (w *walker) special(name string, args []Value) (Value, bool) {
	switch name + "/" + strconv.Itoa(len(args)) {
	case "now/0":
		w.scope.WarnOfDifference(
			"expressions have no clock in Windlass, so now() becomes the time at which the run was created")
		return Name(Time, "run.createdAt"), true
	case "sprig.ternary/3":
		return IfElse(args[2], args[0], args[1]), true
	case "sprig.empty/1":
		return isEmpty(args[0]), true
	case "sprig.default/2":
		return IfElse(isEmpty(args[1]), args[0], args[1]), true
	case "sprig.coalesce/2":
		return IfElse(isEmpty(args[0]), args[1], args[0]), true
	case "sprig.trunc/2":
		subject := args[1].Text()
		if length, _ := args[0].Constant(); strings.HasPrefix(length, "-") {
			const keepEnd = "%[1]s.substring(math.greatest(0, size(%[1]v) - %[2]v))"
			return Code(String, keepEnd, subject, constant(Int, length[1:])), true
		}
		return Code(String, "%[1]s.substring(0, math.least(%[2]v, size(%[1]v)))", subject, args[0].Int()), true
	case ".Format/2":
		return w.constantArgument(args[1], func(layout string) (Value, error) {
			return formatTime(args[0].time(), layout)
		}), true
	case "sprig.toDate/2":
		return w.constantArgument(args[0], func(layout string) (Value, error) {
			return parseTime(args[1], layout)
		}), true
	case "jsonpath/2":
		return w.constantArgument(args[1], func(path string) (Value, error) {
			found, _, err := followPath(args[0].FromJSON(), "{"+path+"}")
			return found, err
		}), true
	}
	return Value{}, false
}

// constantArgument calls use with the text of an argument that must be known before the run.
func (w *walker) constantArgument(arg Value, use func(string) (Value, error)) Value {
	text, known := arg.Constant()
	if !known {
		return w.failf("a path or a layout must be written out, and not computed")
	}
	value, err := use(text)
	if err != nil {
		return w.failf("%w", err)
	}
	return value
}
