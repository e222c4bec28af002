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
	// digestSize is how many bytes of an HMAC are kept, which is enough to rule out a match by chance.
	digestSize = 8
	// maxHashed is how much of the end of a secret is hashed. It bounds the cost of a search, and tokens tend
	// to have their start in common.
	maxHashed = 32
)

type digest [digestSize]byte

// Digests describes the secrets as `LENGTH:HMAC`, one for each form. Whoever has the key can mask the secrets
// with these, but cannot read them. Without the key, they cannot even be used to test a guess.
func (r *Redactor) Digests(key string) (described []string) {
	set := newDigestSet(key)
	for _, form := range r.forms {
		end := form[max(0, len(form)-maxHashed):]
		described = append(described, fmt.Sprintf("%d:%x", len(form), set.sum(end)))
	}
	return described
}

// FromDigests returns a Redactor for the secrets that Digests has described. It computes HMACs at each position
// of a text, so it is meant for small ones. Entries that are not well formed are ignored.
func FromDigests(key string, described []string) *Redactor {
	set := newDigestSet(key)
	for _, entry := range described {
		lengthText, sumText, _ := strings.Cut(entry, ":")
		length, lengthErr := strconv.Atoi(lengthText)
		sum, sumErr := hex.DecodeString(sumText)
		if lengthErr != nil || sumErr != nil || length <= 0 || len(sum) != digestSize {
			continue
		}
		set.windows.Insert(min(length, maxHashed))
		// Of two forms with the same end, such as "Bearer TOKEN" and "TOKEN", only the shorter is sure to be there.
		set.lengths[digest(sum)] = min(length, cmp.Or(set.lengths[digest(sum)], math.MaxInt))
	}
	return &Redactor{digests: set}
}

type digestSet struct {
	mac hash.Hash
	// windows has the sizes of the parts that were hashed, and lengths the size of the form that each digest ends.
	windows sets.Set[int]
	lengths map[digest]int
}

func newDigestSet(key string) *digestSet {
	return &digestSet{mac: hmac.New(sha256.New, []byte(key)), windows: sets.New[int](), lengths: map[digest]int{}}
}

func (s *digestSet) sum(text []byte) digest {
	s.mac.Reset()
	s.mac.Write(text)
	return digest(s.mac.Sum(nil))
}

// find returns the parts of a text that have one of the digests. A nil set has none.
func (s *digestSet) find(text []byte) (found []span) {
	if s == nil {
		return nil
	}
	for window := range s.windows {
		for end := window; end <= len(text); end++ {
			if length := s.lengths[s.sum(text[end-window:end])]; length > 0 {
				found = append(found, span{max(0, end-length), end})
			}
		}
	}
	return found
}
