package external

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	gittransport "github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
)

// gitRemote returns the address without its credentials, and the login, which is nil if there is none.
func gitRemote(address string, s secret) (string, gittransport.AuthMethod, error) {
	endpoint, err := gittransport.NewEndpoint(address)
	if err == nil && endpoint.Protocol == "ssh" && endpoint.Host != "" && endpoint.Password == "" {
		auth, err := sshLogin(endpoint, s)
		return address, auth, err
	}
	u, err := url.Parse(address)
	if err != nil || !isWeb(u) || u.RawQuery != "" {
		return "", nil, errors.New("url: it must be like https://HOST/PATH, http://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH")
	}
	as, err := s.login()
	if s.dir == "" && u.User != nil {
		as.username = u.User.Username()
		as.password, _ = u.User.Password()
	}
	u.User = nil
	if err != nil || as == (login{}) {
		return u.String(), nil, err
	}
	// Git hosts take a token as the password, most of them with any username.
	return u.String(), &githttp.BasicAuth{Username: cmp.Or(as.username, "x-access-token"), Password: cmp.Or(as.token, as.password)}, nil
}

func sshLogin(endpoint *gittransport.Endpoint, s secret) (gittransport.AuthMethod, error) {
	if s.dir == "" {
		return nil, errors.New(`secretRef: SSH needs a Secret with the keys "ssh-privatekey" and "known_hosts"`)
	}
	key, keyErr := s.required("ssh-privatekey")
	_, hostsErr := s.required("known_hosts")
	if err := errors.Join(keyErr, hostsErr); err != nil {
		return nil, err
	}
	auth, err := gitssh.NewPublicKeys(cmp.Or(endpoint.User, gitssh.DefaultUsername), []byte(key), "")
	if err != nil {
		return nil, errors.New(`secretRef: "ssh-privatekey" must be a private key with no passphrase`)
	}
	hosts, err := gitssh.NewKnownHostsDb(filepath.Join(s.dir, s.key("known_hosts")))
	if err != nil {
		return nil, errors.New(`secretRef: "known_hosts" must hold lines like those that ssh-keyscan prints`)
	}
	auth.HostKeyCallback = hosts.HostKeyCallback()
	// A host has keys of several types, and would otherwise show one that known_hosts may not list.
	auth.HostKeyAlgorithms = hosts.HostKeyAlgorithms(
		net.JoinHostPort(strings.Trim(endpoint.Host, "[]"), strconv.Itoa(cmp.Or(endpoint.Port, gitssh.DefaultPort))))
	return auth, nil
}
