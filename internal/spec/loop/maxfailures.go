package loop

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"windlass.dev/windlass/internal/spec/expr"
)

var percentagePattern = regexp.MustCompile(`^(100|[0-9]{1,2}(\.[0-9]{1,6})?)%$`)

// ParseMaxFailures returns how many of a loop's items may fail, given its rendered `maxFailures`. That is a count, or a
// percentage of the items, which is rounded down.
func ParseMaxFailures(text string, items int32) (int32, error) {
	if !percentagePattern.MatchString(text) {
		count, err := expr.ParseCount(text, 0)
		if err != nil {
			return 0, fmt.Errorf("%w, or a percentage from 0%% to 100%%", err)
		}
		return count, nil
	}
	// A float would make 29% of 100 items come out just below 29.
	share, _ := new(big.Rat).SetString(strings.TrimSuffix(text, "%")) // The pattern matches only numbers.
	share.Mul(share, big.NewRat(int64(items), 100))
	return int32(share.Num().Int64() / share.Denom().Int64()), nil
}
