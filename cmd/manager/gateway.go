package main

import (
	"cmp"
	"errors"
	"net"
	"net/url"

	"windlass.dev/windlass/internal/transfer"
	"windlass.dev/windlass/internal/webhookcert"
)

// findGateway returns how the manager and the pods reach the gateway, and the host that its certificate is for.
func findGateway(s settings, keeper *webhookcert.Keeper) (endpoint transfer.Endpoint, host string, err error) {
	address := cmp.Or(s.gatewayAddress, "https://"+keeper.GatewayHost())
	parsed, err := url.Parse(address)
	// The rotator writes no IP address into a certificate.
	if err != nil || address != "https://"+parsed.Host || parsed.Hostname() == "" || net.ParseIP(parsed.Hostname()) != nil {
		return endpoint, "", errors.New("--gateway-address must be https://HOST or https://HOST:PORT, with a DNS name for the host")
	}
	return transfer.Endpoint{Address: address, Authority: keeper.GatewayAuthority, Token: transfer.TokenIn(s.gatewayToken)}, parsed.Hostname(), nil
}
