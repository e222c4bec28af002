// Package postgres registers the database/sql driver that database.OpenPostgreSQL uses. cmd/gateway imports it for
// that effect. It is a package of its own so that the CLI, whose local mode uses only SQLite, does not link pgx.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// defaultConnectTimeout applies unless the URL sets connect_timeout.
const defaultConnectTimeout = 5 * time.Second

var errInvalidURL = errors.New("the database's URL cannot be used: " +
	"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-escaped, " +
	"and name only files that exist")

func init() { sql.Register("postgres", pgxDriver{}) }

// pgxDriver differs from the driver that pgx registers in two ways. It checks the URL in sql.Open, and not at the
// first query, and it gives up on a server that does not answer.
type pgxDriver struct{}

// OpenConnector implements driver.DriverContext.
func (pgxDriver) OpenConnector(url string) (driver.Connector, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errInvalidURL // The error from pgx may quote the password.
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	return stdlib.GetConnector(*config), nil
}

// Open implements driver.Driver.
func (d pgxDriver) Open(url string) (driver.Conn, error) {
	connector, err := d.OpenConnector(url)
	if err != nil {
		return nil, err
	}
	return connector.Connect(context.Background())
}
