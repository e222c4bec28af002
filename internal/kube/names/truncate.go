package names

import "strings"

// MaxMessageBytes is the longest message that a status holds. It leaves room within the 1,024 bytes of an event's note.
const MaxMessageBytes = 900

// Truncate shortens text to at most limit bytes of valid UTF-8. If it cuts the text, the result ends with "...".
func Truncate(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "?")
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

// TruncateMiddle is like Truncate, but it keeps both ends of the text. Use it for a message that ends with its cause.
func TruncateMiddle(text string, limit int) string {
	if len(text) <= limit {
		return Truncate(text, limit)
	}
	return Truncate(text, limit/2) + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}
