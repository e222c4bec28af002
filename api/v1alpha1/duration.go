package v1alpha1

import (
	"fmt"
	"math"
	"regexp"
	"time"
)

// Duration is a length of time such as `500ms`, `90s`, `1h30m` or `7d`, or an expression that gives one.
// A day is always 24 hours.
type Duration string

// daysPattern matches a length of time that starts with days. Its groups are the sign, the days and the rest.
var daysPattern = regexp.MustCompile(`^([-+]?)([0-9]+(?:\.[0-9]+)?)d((?:[0-9].*)?)$`)

// Parse returns the length of time. The Duration must not be an expression.
func (d Duration) Parse() (time.Duration, error) {
	match := daysPattern.FindStringSubmatch(string(d))
	if match == nil {
		return time.ParseDuration(string(d))
	}
	const hoursPerDay = 24
	daysAsHours, err := time.ParseDuration(match[2] + "h")
	if err != nil || daysAsHours > math.MaxInt64/hoursPerDay {
		return 0, fmt.Errorf("%s is too long", d)
	}
	return time.ParseDuration(match[1] + (daysAsHours * hoursPerDay).String() + match[3])
}
