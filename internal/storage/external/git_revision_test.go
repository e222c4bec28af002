package external

import (
	"errors"
	"io"
	"testing"

	"github.com/go-git/go-git/v5"
)

func TestIsCommitRefused(t *testing.T) {
	for _, tc := range []struct {
		err  error
		want bool
	}{
		{nil, false},
		{io.EOF, false},
		{git.ErrExactSHA1NotSupported, true},
		{errors.New("upload-pack: not our ref 0123"), true},
		{errors.New("sending done message: EOF"), true},
	} {
		if got := isCommitRefused(tc.err); got != tc.want {
			t.Errorf("isCommitRefused(%v) = %t, want %t", tc.err, got, tc.want)
		}
	}
}
