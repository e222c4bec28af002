package translate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// layouts turns the parts of Go's reference time into strftime's directives. Times are written in UTC.
	// The offset +00:00 has no directive, so it is written with %%z, which formatTime then replaces by 00.
	layouts = strings.NewReplacer(
		"%", "%%",
		"Z07:00", "Z", "Z0700", "Z", "-07:00", "+%%z:%%z", "-0700", "%z", "MST", "UTC",
		"2006", "%Y", "January", "%B", "Jan", "%b", "Monday", "%A", "Mon", "%a",
		"002", "%j", "01", "%m", "02", "%d", "_2", "%e",
		"15", "%H", "03", "%I", "04", "%M", "05", "%S", "06", "%y", "PM", "%p",
	)
	// numberFormat matches a format with one verb. Its groups are the text before the verb, the flag 0, the width,
	// the verb, and the text after it.
	numberFormat = regexp.MustCompile(`^((?:[^%]|%%)*)%(0?)([0-9]{0,2})([dxXobv])((?:[^%]|%%)*)$`)
)

// formatTime translates formatting a time with a Go layout.
func formatTime(at Value, layout string) (Value, error) {
	format := layouts.Replace(layout)
	if strings.ContainsAny(format, "0123456789") {
		return Value{}, fmt.Errorf("the layout %q has no counterpart in strftime(): use fields of two digits", layout)
	}
	return Strftime(at, strings.ReplaceAll(format, "%%z", "00")), nil
}

// Strftime formats a time in UTC, as Argo does. Without the zone, a scheduled run would use its schedule's zone.
func Strftime(at Value, format string) Value {
	return Code(String, "strftime(%v, %v, 'UTC')", at, Literal(format))
}

// parseTime translates parsing a time with a Go layout.
func parseTime(text Value, layout string) (Value, error) {
	switch layout {
	case time.RFC3339, "2006-01-02T15:04:05Z", "2006-01-02T15:04:05-07:00":
		return text.time(), nil
	case time.DateOnly:
		return Concat(text, Literal("T00:00:00Z")).time(), nil
	}
	return Value{}, fmt.Errorf("the layout %q cannot be read: only dates and RFC 3339 times can", layout)
}

// FormatNumber translates fmt.Sprintf(format, number), for a format with one verb.
func FormatNumber(number Value, format string) (Value, error) {
	match := numberFormat.FindStringSubmatch(format)
	if match == nil {
		return Value{}, fmt.Errorf(
			"the format %q has no counterpart: use one %%d, %%x, %%X, %%o or %%b, with or without a width", format)
	}
	digits := number.Text()
	if verb := match[4]; verb != "d" && verb != "v" {
		digits = Code(String, "%s.format([%v])", Literal("%"+verb), number)
	}
	if width, _ := strconv.Atoi(match[3]); width > 1 {
		padding := " "
		if match[2] != "" {
			padding = "0"
		}
		fullPadding := Literal(strings.Repeat(padding, width))
		const keepMissing = "%[1]s.substring(math.least(%[2]v, size(%[3]v)))"
		digits = Concat(Code(String, keepMissing, fullPadding, Integer(width), digits), digits)
	}
	unescape := strings.NewReplacer("%%", "%").Replace
	return Concat(Literal(unescape(match[1])), digits, Literal(unescape(match[5]))), nil
}

// DurationText converts a length of time as Argo writes it, where a number without a unit means seconds.
func DurationText(text Value) Value {
	constant, isConstant := text.Constant()
	if (isConstant && numeral.MatchString(constant)) || text.Origin().isNumber() {
		return Concat(text, Literal("s"))
	}
	endsInConstant := text.pieces != nil && text.pieces[len(text.pieces)-1].literal != nil
	if isConstant || endsInConstant {
		return text
	}
	// Only the run can tell whether the value has a unit.
	return Concat(text, IfElse(Code(Bool, "%s.matches('^[0-9]+$')", text), Literal("s"), Literal("")))
}
