package main

import (
	"cmp"
	"errors"
	"net"
	"net/url"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/webhook/cert"
)

// findGateway returns how the manager and the pods reach the gateway, and the host that its certificate is for.
func findGateway(s settings, keeper *cert.Manager) (endpoint gatewayclient.Endpoint, host string, err error) {
	address := cmp.Or(s.gatewayAddress, "https://"+keeper.GatewayHost())
	parsed, err := url.Parse(address)
	// The rotator writes no IP address into a certificate.
	if err != nil || address != "https://"+parsed.Host || parsed.Hostname() == "" || net.ParseIP(parsed.Hostname()) != nil {
		return endpoint, "", errors.New("--gateway-address must be https://HOST or https://HOST:PORT, with a DNS name for the host")
	}
	return gatewayclient.Endpoint{Address: address, CABundle: keeper.GatewayAuthority, Token: gatewayclient.TokenFromFile(s.gatewayToken)}, parsed.Hostname(), nil
}
