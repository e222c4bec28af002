package external

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"net"
	"os/exec"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"windlass.dev/windlass/test/stores"
)

func newSSHKey(t *testing.T) (ssh.Signer, string) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// serveSSH serves the repository in dir at every path. It accepts only the user "git" with the public key client.
func serveSSH(t *testing.T, dir string, host ssh.Signer, client ssh.PublicKey) string {
	config := &ssh.ServerConfig{PublicKeyCallback: func(
		conn ssh.ConnMetadata, key ssh.PublicKey,
	) (*ssh.Permissions, error) {
		if conn.User() != "git" || !bytes.Equal(key.Marshal(), client.Marshal()) {
			return nil, errors.New("unknown")
		}
		return nil, nil
	}}
	config.AddHostKey(host)
	// A client prefers this type, unless it heeds which one known_hosts has.
	unlisted, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(unlisted)
	must(t, err)
	config.AddHostKey(signer)

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go uploadPack(t, conn, config, dir)
		}
	}()
	return listener.Addr().String()
}

func uploadPack(t *testing.T, conn net.Conn, config *ssh.ServerConfig, dir string) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		session, requests, err := offer.Accept()
		if err != nil {
			return
		}
		_ = (<-requests).Reply(true, nil)
		cmd := exec.CommandContext(t.Context(), "git", "upload-pack", dir)
		cmd.Env, cmd.Stdout, cmd.Stderr = gitEnv, session, session.Stderr()
		stdin, _ := cmd.StdinPipe()
		go func() {
			_, _ = io.Copy(stdin, session)
			stdin.Close()
		}()
		_ = cmd.Run()
		exitStatus := ssh.Marshal(struct{ Code uint32 }{uint32(cmd.ProcessState.ExitCode())})
		_, _ = session.SendRequest("exit-status", false, exitStatus)
		session.Close()
	}
}

func TestGitOverSSH(t *testing.T) {
	s := newGitOrigin(t)
	host, _ := newSSHKey(t)
	client, clientKey := newSSHKey(t)
	stranger, strangerKey := newSSHKey(t)
	hostPort := serveSSH(t, s.dir, host, client.PublicKey())
	good := map[string]string{
		"ssh-privatekey": clientKey,
		"known_hosts":    knownhosts.Line([]string{hostPort}, host.PublicKey()),
	}
	secretDir, address := stores.SecretDir(t, good), "ssh://"+hostPort+"/repo.git"

	for _, address := range []string{address, "git@" + hostPort + ":team/repo.git"} {
		dir := expectFetch(t, gitLocation(address, "topic/x", 1), secretDir, checkoutOf("topic"))
		expectGit(t, dir, address, "remote", "get-url", "origin")
	}
	runGit(t, s.dir, "config", "uploadpack.allowReachableSHA1InWant", "true")
	_, err := fetch(t, gitLocation(address, "0123456789012345678901234567890123456789", 1), secretDir)
	expectNotFound(t, err, "0123456789")

	_, err = fetch(t, gitLocation(address, "", 0), "")
	expectFailure(t, err, "SSH needs a Secret")
	for says, change := range map[string]map[string]string{
		`the key "known_hosts"`:  {"known_hosts": ""},
		"ssh-keyscan":            {"known_hosts": secretValue},
		"no passphrase":          {"ssh-privatekey": secretValue},
		"key mismatch":           {"known_hosts": knownhosts.Line([]string{hostPort}, stranger.PublicKey())},
		"key is unknown":         {"known_hosts": knownhosts.Line([]string{"other.example"}, host.PublicKey())},
		"unable to authenticate": {"ssh-privatekey": strangerKey},
	} {
		changed := maps.Clone(good)
		maps.Copy(changed, change)
		_, err := fetch(t, gitLocation(address, "", 0), stores.SecretDir(t, changed))
		expectFailure(t, err, says)
	}
}
