package stores

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/wait"
)

// nobody runs the server for root, as whom it will not start.
const nobody = 65534

// PostgreSQL is a server of Debian's, with an empty database.
type PostgreSQL struct {
	URL string

	t                         TB
	programs, dir, host, port string
	running                   *exec.Cmd
}

// StartPostgreSQL starts one on the loopback address.
func StartPostgreSQL(t TB) *PostgreSQL {
	t.Helper()
	return StartPostgreSQLAt(t, loopback)
}

// StartPostgreSQLAt starts one that trusts the network of an address.
func StartPostgreSQLAt(t TB, host string) *PostgreSQL {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is valid
	if found == nil {
		t.Fatalf("this test needs Debian's PostgreSQL: apt-get install postgresql")
	}
	// A test's own folder is closed to other users.
	dir, err := os.MkdirTemp("", "windlass-postgres-")
	must(t, err)
	p := &PostgreSQL{t: t, programs: filepath.Dir(found[len(found)-1]), dir: dir, host: host, port: freePorts(t, 1)[0]}
	t.Cleanup(func() {
		p.Stop()
		must(t, os.RemoveAll(dir))
	})
	if os.Geteuid() == 0 {
		must(t, os.Chown(dir, nobody, nobody))
	}
	// A linguistic collation, as most servers have, does not sort by bytes.
	initdb := p.command("initdb", "--no-sync", "--username=windlass", "--encoding=UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en-US", dir)
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	must(t, os.WriteFile(filepath.Join(dir, "pg_hba.conf"), []byte("host all all samenet trust\n"), 0o600))
	p.URL = "postgres://windlass@" + net.JoinHostPort(host, p.port) + "/postgres"
	p.Start()
	return p
}

func (p *PostgreSQL) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), filepath.Join(p.programs, program), args...)
	if cmd.Dir, cmd.SysProcAttr = p.dir, dieWithParent(); os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// Start starts the server again, and returns once it answers.
func (p *PostgreSQL) Start() {
	p.t.Helper()
	var output bytes.Buffer
	p.running = p.command("postgres", "-D", p.dir, "-h", p.host, "-p", p.port, "-k", "")
	p.running.Stdout, p.running.Stderr = &output, &output
	must(p.t, p.running.Start())
	if err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		connection, err := pgx.Connect(ctx, p.URL)
		return err == nil && connection.Close(ctx) == nil, nil
	}); err != nil {
		p.Stop()
		p.t.Fatalf("PostgreSQL did not start: %v\n%s", err, &output)
	}
}

// Stop ends the server as a crash would, with no goodbye to its clients.
func (p *PostgreSQL) Stop() {
	if p.running != nil {
		_ = p.running.Process.Signal(syscall.SIGQUIT) // it may have ended by itself
		_ = p.running.Wait()
		p.running = nil
	}
}
