package convert

import (
	"cmp"
	"regexp"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/convert/source"
)

var (
	bucketKinds = []string{"s3", "gcs", "azure"}
	tarball     = regexp.MustCompile(`\.(tgz|tar\.gz)$`)
)

// convertLocation converts where an artifact is read from, or sent. It is nil if the artifact names no place.
func (s scope) convertLocation(node *source.Node, sent bool) *v1alpha1.Location {
	location := &v1alpha1.Location{}
	for _, kind := range []string{"oss", "hdfs", "plugin"} {
		if node.Has(kind) {
			s.log.Errorf(node.Get(kind).MarkRead(), "an artifact in %s has no counterpart: use s3, gcs, azure, http or git, or copy it in a container", kind)
			return location
		}
	}
	var name string
	switch i := slices.IndexFunc(bucketKinds, node.Has); {
	case i >= 0:
		bucket := s.convertBucket(bucketKinds[i], node.Get(bucketKinds[i]), sent)
		if bucket == nil {
			return nil
		}
		*[]**v1alpha1.BucketLocation{&location.S3, &location.GCS, &location.Azure}[i], name = bucket, bucket.Key
	case node.Has("http") || node.Has("artifactory"):
		location.HTTP = s.convertHTTPLocation(cmp.Or(node.Get("http"), node.Get("artifactory")))
		name = location.HTTP.URL
	case node.Has("git"):
		location.Git = s.convertGitLocation(node.Get("git"))
		return location
	default:
		return nil
	}
	switch archive := node.Get("archive").MarkRead(); {
	case archive.Has("none"):
	case archive.Has("zip"):
		location.Archive = v1alpha1.ArchiveZip
	case archive.Has("tar") || sent || tarball.MatchString(name):
		location.Archive = v1alpha1.ArchiveTar
	default:
		s.log.WarnOnce(node, "what is fetched is taken as it is, where Argo unpacks it if it turns out to be a tarball: for one, add `archive: Tar`")
	}
	if location.Archive != "" {
		s.log.WarnOnce(node, "an archive's entries go into a folder at the path, and come from within it: Argo's hold the file or folder itself, so a reader may need a subPath")
	}
	return location
}

// findRepository returns the settings of one kind that Argo would add to an artifact with only a key, or nil.
func (s scope) findRepository(kind string) *source.Node {
	if own := s.template.get("archiveLocation", kind); own != nil {
		return own
	}
	ref := s.spec.Get("artifactRepositoryRef")
	found := s.configMaps.resolve(s.inputObject, cmp.Or(ref.Get("configMap").Text(), "artifact-repositories"))
	if found == nil {
		return nil
	}
	configMap := found.document
	text := configMap.Get("data", cmp.Or(ref.Get("key"), configMap.Get("metadata", "annotations", "workflows.argoproj.io/default-artifact-repository")).Text())
	if text == nil {
		return nil
	}
	settings, _ := source.ParseEmbedded(text.Text(), text) // without it, there is none
	return settings.Get(kind)
}

func (s scope) convertBucket(kind string, node *source.Node, sent bool) *v1alpha1.BucketLocation {
	holder, key := "bucket", "key"
	if kind == "azure" {
		holder, key = "container", "blob"
	}
	if !node.Has(holder) {
		node = source.Merge(node, s.findRepository(kind))
	}
	const advice = "give Argo's ConfigMap artifact-repositories among the files, or name the bucket here"
	switch {
	case node.Has(holder):
	case sent:
		s.log.Warnf(node.MarkRead(), "the artifact is kept by the gateway, and not under this key: %s", advice)
		return nil
	default:
		s.log.Errorf(node.MarkRead(), "the artifact has only a key: %s", advice)
	}
	bucket := &v1alpha1.BucketLocation{
		Endpoint: s.text(node.Get("endpoint")).Template(), Bucket: s.text(node.Get(holder)).Template(), Key: s.text(node.Get(key)).Template(),
		Region: s.text(node.Get("region")).Template(),
		SecretRef: s.convertSecretRefs(node, [][2]string{
			{"accessKeySecret", "accessKeyId"}, {"secretKeySecret", "secretAccessKey"}, {"sessionTokenSecret", "sessionToken"},
			{"serviceAccountKeySecret", "serviceAccountKey"}, {"accountKeySecret", "accountKey"},
		}),
	}
	if bucket.Endpoint == "s3.amazonaws.com" {
		bucket.Endpoint = ""
	} else if node.Get("insecure").Bool() {
		bucket.Endpoint = "http://" + bucket.Endpoint
	}
	node.Get("insecure")
	node.Get("useSDKCreds").Bool() // as without a Secret
	s.log.Warnf(node.Get("createBucketIfNotPresent").MarkRead(), "the bucket is not created")
	for _, key := range []string{"roleARN", "encryptionOptions", "caSecret"} {
		s.log.Errorf(node.Get(key).MarkRead(), "%s has no counterpart: set it up for the pod's account or on the bucket, and remove it here", key)
	}
	return bucket
}

// convertSecretRefs joins Argo's references to single keys, each given with the name that Windlass has for it.
func (s scope) convertSecretRefs(node *source.Node, parts [][2]string) (ref *v1alpha1.SecretRef) {
	for _, part := range parts {
		if !node.Has(part[0]) {
			continue
		}
		key := s.keyRef(node.Get(part[0]))
		if ref = cmp.Or(ref, &v1alpha1.SecretRef{Name: key.Name}); ref.Name != key.Name {
			s.log.Errorf(node.Get(part[0]), "a location has one Secret: put its keys together")
		}
		if key.Key != part[1] {
			ref.Keys = mergeMaps(ref.Keys, map[string]string{part[1]: key.Key})
		}
	}
	return ref
}

var basicAuthKeys = [][2]string{{"usernameSecret", "username"}, {"passwordSecret", "password"}}

func (s scope) convertHTTPLocation(node *source.Node) *v1alpha1.HTTPLocation {
	for _, other := range []string{"oauth2", "clientCert"} {
		s.log.Errorf(node.Get("auth", other).MarkRead(), "a login by %s has no counterpart: use basicAuth, or fetch it in a container", other)
	}
	return &v1alpha1.HTTPLocation{
		URL: s.text(node.Get("url")).URL(), Headers: s.convertHeaders(node.Get("headers")), SecretRef: s.convertSecretRefs(cmp.Or(node.Get("auth", "basicAuth"), node), basicAuthKeys),
	}
}

func (s scope) convertGitLocation(node *source.Node) *v1alpha1.GitLocation {
	git := &v1alpha1.GitLocation{
		URL: s.text(node.Get("repo")).URL(), Revision: s.text(cmp.Or(node.Get("revision"), node.Get("branch"))).Template(),
		SecretRef: s.convertSecretRefs(node, append(slices.Clone(basicAuthKeys), [2]string{"sshPrivateKeySecret", "ssh-privatekey"})),
	}
	decode(s.log, node.Get("depth"), nil, &git.Depth)
	node.Get("singleBranch").Bool()
	node.Get("insecureIgnoreHostKey").Bool()
	s.log.Warnf(node.Get("sshPrivateKeySecret"), "the host's key is always checked: add known_hosts to this Secret")
	s.log.Warnf(node.Get("fetch").MarkRead(), "no further refs are fetched: revision may be a full one, such as refs/pull/1/head")
	if node.Get("insecureSkipTLS").Bool() {
		s.log.Warnf(node.Get("insecureSkipTLS"), "the server's certificate is always checked")
	}
	if !node.Get("disableSubmodules").Bool() {
		s.log.WarnOnce(node, "submodules are not fetched")
	}
	return git
}
