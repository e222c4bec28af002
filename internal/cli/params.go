package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"windlass.dev/windlass/internal/cli/manifest"
)

// paramFlags holds the flags that give a run its params.
type paramFlags struct {
	files []string
	pairs []string
}

func (p *paramFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&p.pairs, "param", "p", nil,
		"Set a param, as `name=value`. Write a list or a map as JSON. Can be repeated")
	flags.StringArrayVar(&p.files, "params-file", nil,
		"Read params from a YAML or JSON `file`, or from standard input for -. A -p overrides the file")
}

// read returns the params. A later file overrides an earlier one, and -p overrides all files.
func (p *paramFlags) read(stdin io.Reader) (map[string]string, error) {
	params := map[string]string{}
	for _, path := range p.files {
		fileParams, err := readParamsFile(path, stdin)
		if err != nil {
			return nil, err
		}
		maps.Copy(params, fileParams)
	}
	flagParams, err := parsePairs("-p", p.pairs)
	if err != nil {
		return nil, err
	}
	maps.Copy(params, flagParams)
	return params, nil
}

func readParamsFile(path string, stdin io.Reader) (map[string]string, error) {
	if path == "-" {
		return manifest.ReadParams(manifest.StdinName, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	params, err := manifest.ReadParams(path, file)
	return params, errors.Join(err, file.Close())
}

// parsePairs parses the name=value arguments of a repeated flag. If a name occurs twice, the later value wins.
func parsePairs(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%s %q: write it as %[1]s name=value", flag, pair)
		}
		if !utf8.ValidString(value) {
			return nil, fmt.Errorf("%s %s: the value is not UTF-8 text: encode it, with base64 for example", flag, name)
		}
		values[name] = value
	}
	return values, nil
}
