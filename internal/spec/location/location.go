// Package location decides whether a location is sound, and what it says once it is rendered. It
// reaches nothing: only package location does, in the stage's pod.
package location

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/suggest"
)

// Visitor is given a string of a location, with the rule that its final text must pass.
type Visitor func(path *field.Path, text *string, rule func(string) error)

// Walk visits each string of a location.
func Walk(location *v1alpha1.Location, root *field.Path, visit Visitor) {
	secret := func(ref *v1alpha1.SecretRef, path *field.Path) {
		if ref != nil {
			visit(path.Child("secretRef", "name"), &ref.Name, httpcall.CheckSecretName)
		}
	}
	bucket := func(bucket *v1alpha1.BucketLocation, path *field.Path, endpoint func(string) error) {
		if bucket != nil {
			visit(path.Child("endpoint"), &bucket.Endpoint, endpoint)
			visit(path.Child("bucket"), &bucket.Bucket, required("name the bucket"))
			visit(path.Child("key"), &bucket.Key, required("name the object, or the folder"))
			visit(path.Child("region"), &bucket.Region, anything)
			secret(bucket.SecretRef, path)
		}
	}
	bucket(location.S3, root.Child("s3"), anything)
	bucket(location.GCS, root.Child("gcs"), anything)
	bucket(location.Azure, root.Child("azure"), required("give the account's URL, as in https://ACCOUNT.blob.core.windows.net"))
	if web, path := location.HTTP, root.Child("http"); web != nil {
		call := v1alpha1.HTTP{URL: web.URL, Headers: web.Headers}
		httpcall.Walk(&call, path, func(at *field.Path, text *string, rule func(string) error) {
			if text == &call.URL {
				text = &web.URL
			}
			visit(at, text, rule)
		})
		secret(web.SecretRef, path)
	}
	if git, path := location.Git, root.Child("git"); git != nil {
		visit(path.Child("url"), &git.URL, checkGitURL)
		visit(path.Child("revision"), &git.Revision, anything)
		secret(git.SecretRef, path)
	}
	visit(root.Child("archive"), (*string)(&location.Archive), checkArchive)
}

var secretKeys = []string{
	"accessKeyId", "secretAccessKey", "sessionToken", "serviceAccountKey", "accountKey", "sasToken", "username", "password", "token", "ssh-privatekey", "known_hosts",
}

// Check returns the mistakes in a location that are not in its strings.
func Check(location *v1alpha1.Location, path *field.Path) (errs field.ErrorList) {
	refuse := func(path *field.Path, detail string) {
		errs = append(errs, field.Invalid(path, field.OmitValueType{}, detail))
	}
	kinds := 0
	for _, set := range []bool{location.S3 != nil, location.GCS != nil, location.Azure != nil, location.HTTP != nil, location.Git != nil} {
		if set {
			kinds++
		}
	}
	if kinds != 1 {
		refuse(path, "a location has exactly one of s3, gcs, azure, http and git")
	}
	if web := location.HTTP; web != nil && slices.ContainsFunc(web.Headers, func(header v1alpha1.Header) bool { return header.ValueFrom != nil || header.Prefix != "" }) {
		refuse(path.Child("http", "headers"), "a location's header has only a name and a value: put the login or the token in secretRef")
	}
	if ref := location.Secret(); ref != nil {
		for _, key := range slices.Sorted(maps.Keys(ref.Keys)) {
			if !slices.Contains(secretKeys, key) {
				refuse(path, fmt.Sprintf("secretRef.keys: no location reads a key %q: %s", key, suggest.Advice(key, secretKeys)))
			} else if validation.IsConfigMapKey(ref.Keys[key]) != nil {
				refuse(path, fmt.Sprintf("secretRef.keys.%s: a Secret cannot have the key %q: write one of letters, digits, -, _ and .", key, ref.Keys[key]))
			}
		}
	}
	if location.Git != nil && location.Git.Depth < 0 {
		refuse(path.Child("git", "depth"), "give a number of commits, or leave it out for all of them")
	}
	if location.Git != nil && location.Archive != "" && location.Archive != v1alpha1.ArchiveNone {
		refuse(path.Child("archive"), "a checkout is not an archive: remove this")
	}
	if location.GCS != nil && location.GCS.Region != "" || location.Azure != nil && location.Azure.Region != "" {
		refuse(path, "only s3 has a region: remove it")
	}
	return errs
}

// CheckRendered returns every mistake in a location whose strings hold no expressions.
func CheckRendered(location *v1alpha1.Location, path *field.Path) field.ErrorList {
	errs := Check(location, path)
	Walk(location, path, func(at *field.Path, text *string, rule func(string) error) {
		if err := rule(*text); err != nil {
			errs = append(errs, field.Invalid(at, field.OmitValueType{}, err.Error()))
		}
	})
	return errs
}

// Render returns a location with its expressions rendered.
func Render(location *v1alpha1.Location, vars expr.Vars) (_ *v1alpha1.Location, first error) {
	rendered := location.DeepCopy()
	Walk(rendered, nil, func(path *field.Path, text *string, rule func(string) error) {
		var guards []expr.Guard
		if rendered.HTTP != nil && text == &rendered.HTTP.URL || rendered.Git != nil && text == &rendered.Git.URL {
			guards = append(guards, expr.GuardURL)
		}
		var err error
		if *text, err = vars.Render(*text, guards...); err == nil {
			err = rule(*text)
		}
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", path, err)
		}
	})
	if rendered.HTTP != nil {
		rendered.HTTP.URL = httpcall.EscapeInvalidURLChars(rendered.HTTP.URL)
	}
	return rendered, first
}

var (
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
	gitURLPattern = regexp.MustCompile(`^((https?|ssh)://[^/]+|[\w.-]+@[\w.-]+:)`)
)

// MayChange reports whether what a location holds may differ from one time to the next.
func MayChange(location *v1alpha1.Location) bool {
	return location.Git == nil || !commitPattern.MatchString(location.Git.Revision)
}

func anything(string) error { return nil }

func required(fix string) func(string) error {
	return func(text string) error {
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty: " + fix)
		}
		return nil
	}
}

func checkGitURL(text string) error {
	if !gitURLPattern.MatchString(text) {
		return errors.New("a repository's URL starts with https://, http:// or ssh://, or is written as git@HOST:PATH")
	}
	return nil
}

func checkArchive(text string) error {
	switch v1alpha1.ArchiveFormat(text) {
	case "", v1alpha1.ArchiveNone, v1alpha1.ArchiveTar, v1alpha1.ArchiveZip:
		return nil
	}
	return fmt.Errorf("%.40q is not supported: %s", text, suggest.Advice(text, []string{"None", "Tar", "Zip"}))
}
