package cli

import (
	"errors"
	"io"
	"maps"
	"os"

	"github.com/spf13/pflag"

	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/submit"
)

// paramFlags is the flags that give a run its params.
type paramFlags struct{ files, pairs []string }

func (p *paramFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&p.pairs, "param", "p", nil, "Set a param, as `name=value`; may be repeated")
	flags.StringArrayVar(&p.files, "params-file", nil, "Set params from a `file` of YAML or JSON; -p wins over it")
}

func (p *paramFlags) read(stdin io.Reader) (map[string]string, error) {
	params := map[string]string{}
	for _, name := range p.files {
		found, err := readParams(name, stdin)
		if err != nil {
			return nil, exit{exitRefused, err}
		}
		maps.Copy(params, found)
	}
	pairs, err := submit.ParsePairs("-p", p.pairs)
	if err != nil {
		return nil, exit{exitRefused, err}
	}
	maps.Copy(params, pairs)
	return params, nil
}

func readParams(name string, stdin io.Reader) (map[string]string, error) {
	if name == "-" {
		return manifest.ReadParams("standard input", stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	params, err := manifest.ReadParams(name, file)
	return params, errors.Join(err, file.Close())
}
