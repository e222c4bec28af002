package main

import (
	"errors"
	"flag"

	"k8s.io/apimachinery/pkg/util/validation"

	"windlass.dev/windlass/internal/kube/scope"
)

func bindRemitFlags(flags *flag.FlagSet, ours *scope.Scope) {
	flags.Func("watch-namespace", "The only `namespace` that is served; all by default.", func(name string) error {
		if ours.Namespace = name; len(validation.IsDNS1123Label(name)) > 0 {
			return errors.New("give the name of one namespace")
		}
		return nil
	})
	flags.Func("instance-id", "Take only the objects whose label windlass.dev/instance has this `value`; by default, those without the label.", func(id string) error {
		ours.Instance = id
		return scope.ValidateInstance(id)
	})
}
