package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"

	. "github.com/onsi/gomega"
)

// secret has characters that each encoder treats in its own way, and its base64 differs between the alphabets.
const secret = `p/a+s "s"\w<o>&rd%41 é😀???>>>~~~`

func redactorOf(secrets ...string) *Redactor {
	redactor := &Redactor{}
	for _, each := range secrets {
		redactor.Add(each)
	}
	return redactor
}

func asJSON(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded[1 : len(encoded)-1])
}

func asUnicode(format, text string) (escaped string) {
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped += fmt.Sprintf(format, unit)
	}
	return escaped
}

func spellings() map[string]string {
	std := base64.StdEncoding.EncodeToString([]byte(secret))
	return map[string]string{
		"plain":                     secret,
		"JSON, as Go writes it":     asJSON(secret),
		"JSON, as PHP writes it":    strings.ReplaceAll(asJSON(secret), "/", `\/`),
		"JSON, all in lower case":   asUnicode(`\u%04x`, secret),
		"JSON, all in upper case":   asUnicode(`\u%04X`, secret),
		"JSON within JSON":          asJSON(asJSON(secret)),
		"a query":                   url.QueryEscape(secret),
		"a path":                    url.PathEscape(secret),
		"a path, in lower case":     strings.NewReplacer("%2F", "%2f", "%3C", "%3c").Replace(url.PathEscape(secret)),
		"a path within a query":     url.QueryEscape(url.PathEscape(secret)),
		"a query within JSON":       strings.ReplaceAll(url.QueryEscape(secret), "+", `\u002B`),
		"JSON within a path":        url.PathEscape(asJSON(secret)),
		"base64":                    std,
		"base64 for URLs, unpadded": base64.RawURLEncoding.EncodeToString([]byte(secret)),
		"base64 within JSON":        strings.NewReplacer("/", `\/`, "+", `\u002b`).Replace(std),
		"base64 within a query":     url.QueryEscape(std),
		"base64 on two lines":       std[:20] + "\r\n" + std[20:],
	}
}

func TestEverySpellingIsMasked(t *testing.T) {
	direct := redactorOf(secret)
	for kind, redactor := range map[string]*Redactor{
		"by the secret": direct, "by its digests": FromDigests("key", direct.Digests("key")),
	} {
		for name, spelt := range spellings() {
			masked := redactor.MaskString(`100% \"a\" ` + spelt + " and\n" + spelt + ".")
			NewWithT(t).Expect(masked).To(Equal(`100% \"a\" *** and`+"\n***."), "%s, %s", name, kind)
		}
	}
}

func TestASecretWithinBase64IsMaskedAtEachAlignment(t *testing.T) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, before := range []string{"user:", "user1:", "user12:"} {
			masked := redactorOf(secret).MaskString(encoding.EncodeToString([]byte(before + secret + "!!")))
			NewWithT(t).Expect(masked).To(MatchRegexp(`^[^*]{7,10}\*\*\*[^*]{0,6}$`))
		}
	}
}

func TestDigestsAreOfNoUseWithoutTheirKey(t *testing.T) {
	digests := append(redactorOf(secret).Digests("key"), "", "0:00", "x:y")
	NewWithT(t).Expect(FromDigests("other", digests).MaskString(secret)).To(Equal(secret))
}

func TestNoCutLeavesPartOfASecretShowing(t *testing.T) {
	text := []byte("bad token " + asJSON(secret) + ", in header " + secret + ".")
	for length := range len(text) + 2 {
		start := string(redactorOf(secret).MaskPrefix(text, length))
		NewWithT(t).Expect("bad token ***, in header ***.").To(HavePrefix(start), "cut at %d", length)
	}
}

func TestADocumentStaysJSON(t *testing.T) {
	masked := redactorOf("12345678", "nothing").MaskDocument([]byte(`{"id": 12345678, "text": "a\nothing", "n": 1.50}`))
	NewWithT(t).Expect(string(masked)).To(Equal(`{"id": "***", "text": "***", "n": 1.50}`))
}

func TestASecretIsMaskedWhereverAStreamIsCut(t *testing.T) {
	piece := asJSON(asJSON(secret)) + ` \\ `
	count := 3 * chunkSize / len(piece)
	masked := redactorOf(secret).MaskBytes(bytes.Repeat([]byte(piece), count))
	if string(masked) != strings.Repeat(`*** \\ `, count) {
		t.Errorf("this was left: %.200s", strings.ReplaceAll(string(masked), `*** \\ `, ""))
	}
}

func TestABinaryFileKeepsItsOffsets(t *testing.T) {
	g := NewWithT(t)
	var file bytes.Buffer
	writer := redactorOf("s3cret").NewWriter(&file)
	g.Expect(writer.Write([]byte("\x00s3cret\xff"))).To(Equal(8))
	g.Expect(writer.Flush()).To(Succeed())
	g.Expect(file.String()).To(Equal("\x00******\xff"))
}
