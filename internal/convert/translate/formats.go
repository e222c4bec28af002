package translate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// layouts turns Go's reference time into strftime's directives. The times are written in UTC.
	layouts = strings.NewReplacer(
		"%", "%%", "Z07:00", "Z", "Z0700", "Z", "-07:00", "+%%z:%%z", "-0700", "%z", "MST", "UTC", "2006", "%Y", "January", "%B", "Jan", "%b",
		"Monday", "%A", "Mon", "%a", "002", "%j", "01", "%m", "02", "%d", "_2", "%e", "15", "%H", "03", "%I", "04", "%M", "05", "%S", "06", "%y", "PM", "%p")
	numberFormat = regexp.MustCompile(`^((?:[^%]|%%)*)%(0?)([0-9]{0,2})([dxXobv])((?:[^%]|%%)*)$`)
)

func formatTime(at Value, layout string) (Value, error) {
	format := layouts.Replace(layout)
	if strings.ContainsAny(format, "0123456789") {
		return Value{}, fmt.Errorf("the layout %q has no counterpart in strftime(): use fields of two digits", layout)
	}
	return Strftime(at, strings.ReplaceAll(format, "%%z", "00")), nil
}

// Strftime writes a time in UTC, as Argo does. Without a zone, a run of a schedule would use the schedule's.
func Strftime(at Value, format string) Value {
	return Code(String, "strftime(%v, %v, 'UTC')", at, Literal(format))
}

func parseTime(text Value, layout string) (Value, error) {
	switch layout {
	case time.RFC3339, "2006-01-02T15:04:05Z", "2006-01-02T15:04:05-07:00":
		return text.time(), nil
	case time.DateOnly:
		return Concat(text, Literal("T00:00:00Z")).time(), nil
	}
	return Value{}, fmt.Errorf("the layout %q cannot be read: only dates and RFC 3339 times can", layout)
}

// FormatNumber writes an integer as a format of Go's with one verb does.
func FormatNumber(number Value, format string) (Value, error) {
	match := numberFormat.FindStringSubmatch(format)
	if match == nil {
		return Value{}, fmt.Errorf("the format %q has no counterpart: use one %%d, %%x, %%X, %%o or %%b, with or without a width", format)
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
		digits = Concat(Code(String, "%[1]s.substring(math.least(%[2]v, size(%[3]v)))", Literal(strings.Repeat(padding, width)), Integer(width), digits), digits)
	}
	unescape := strings.NewReplacer("%%", "%").Replace
	return Concat(Literal(unescape(match[1])), digits, Literal(unescape(match[5]))), nil
}

// DurationText reads text as Argo reads a length of time, in which a number alone means seconds.
func DurationText(text Value) Value {
	if written, known := text.Constant(); known && numeral.MatchString(written) || text.Origin().isNumber() {
		return Concat(text, Literal("s"))
	} else if known || text.pieces != nil && text.pieces[len(text.pieces)-1].literal != nil {
		return text
	}
	return Concat(text, IfElse(Code(Bool, "%s.matches('^[0-9]+$')", text), Literal("s"), Literal("")))
}
