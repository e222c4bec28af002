package agent

import (
	"mime"
	"net/http"
	"net/url"
	"path"
)

// maxFileName is the length of the longest name that common file systems accept.
const maxFileName = 255

// fileName returns the name under which a browser would save a response. That is the name that the server suggests or,
// failing that, the last element of the URL's path, if it has an extension. Otherwise the name is empty. For a URL that
// comes from a Secret, address is empty.
func fileName(header http.Header, address string) string {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Disposition")) // A malformed header suggests no name.
	if suggested := parameters["filename"]; suggested != "" && len(suggested) <= maxFileName {
		return path.Base(suggested)
	}
	parsed, err := url.Parse(address)
	if err != nil || path.Ext(parsed.Path) == "" || len(path.Base(parsed.Path)) > maxFileName {
		return ""
	}
	return path.Base(parsed.Path)
}
