package agent

import (
	"mime"
	"net/http"
	"net/url"
	"path"
)

// maxFileName is the longest name that common file systems take.
const maxFileName = 255

// fileName returns the name that a browser would save a response under: the one that the server suggests,
// or else the end of the URL's path if that has an extension. It is empty if there is neither.
// The address is empty for a URL that is kept in a Secret.
func fileName(header http.Header, address string) string {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Disposition")) // a bad header suggests no name
	if suggested := parameters["filename"]; suggested != "" && len(suggested) <= maxFileName {
		return path.Base(suggested)
	}
	parsed, err := url.Parse(address)
	if err != nil || path.Ext(parsed.Path) == "" || len(path.Base(parsed.Path)) > maxFileName {
		return ""
	}
	return path.Base(parsed.Path)
}
