package redact

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// digestSize is how many bytes of an HMAC are kept. It is enough to rule out a match by chance.
	digestSize = 8
	// maxHashedBytes is how much of a secret is hashed, which bounds the cost of a search. The end of the secret is
	// used, because different tokens often start with the same prefix.
	maxHashedBytes = 32
)

type digest [digestSize]byte

// Digests returns a string "LENGTH:HMAC" for each form of each secret. The agent stores them in a TaskSet, so that the
// gateway can mask the secrets in a delegate's report without knowing them. With the key, the digests can find the
// secrets in a text, but do not reveal them. Without the key, they cannot even be used to test a guess.
func (r *Redactor) Digests(key string) (digests []string) {
	set := newDigestSet(key)
	for _, form := range r.forms {
		end := form[max(0, len(form)-maxHashedBytes):]
		digests = append(digests, fmt.Sprintf("%d:%x", len(form), set.sum(end)))
	}
	return digests
}

// FromDigests returns a Redactor for the result of Digests, and ignores malformed entries. That Redactor computes an
// HMAC at each position of a text, so it is suitable only for small texts.
func FromDigests(key string, digests []string) *Redactor {
	set := newDigestSet(key)
	for _, entry := range digests {
		lengthText, sumText, _ := strings.Cut(entry, ":")
		length, lengthErr := strconv.Atoi(lengthText)
		sum, sumErr := hex.DecodeString(sumText)
		if lengthErr != nil || sumErr != nil || length <= 0 || len(sum) != digestSize {
			continue
		}
		set.windowSizes.Insert(min(length, maxHashedBytes))
		// Two forms may have the same end, such as "Bearer TOKEN" and "TOKEN". A match proves only the shorter one.
		set.formLengths[digest(sum)] = min(length, cmp.Or(set.formLengths[digest(sum)], math.MaxInt))
	}
	return &Redactor{digests: set}
}

// digestSet finds secrets by the digests of their ends.
type digestSet struct {
	mac hash.Hash
	// windowSizes holds the lengths of the ends that were hashed.
	windowSizes sets.Set[int]
	// formLengths maps the digest of a form's end to the length of the whole form.
	formLengths map[digest]int
}

func newDigestSet(key string) *digestSet {
	return &digestSet{
		mac:         hmac.New(sha256.New, []byte(key)),
		windowSizes: sets.New[int](),
		formLengths: map[digest]int{},
	}
}

func (s *digestSet) sum(text []byte) digest {
	s.mac.Reset()
	s.mac.Write(text)
	return digest(s.mac.Sum(nil))
}

// find returns the spans of text that match one of the digests. A nil set finds nothing.
func (s *digestSet) find(text []byte) (found []span) {
	if s == nil {
		return nil
	}
	for window := range s.windowSizes {
		for end := window; end <= len(text); end++ {
			if length := s.formLengths[s.sum(text[end-window:end])]; length > 0 {
				found = append(found, span{max(0, end-length), end})
			}
		}
	}
	return found
}
