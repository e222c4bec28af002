package main

import (
	"cmp"
	"errors"
	"net"
	"net/url"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/webhook/cert"
)

// findGateway returns how the manager and the pods reach the gateway, and the host name for its certificate.
func findGateway(flags settings, certificates *cert.Manager) (endpoint gatewayclient.Endpoint, host string, err error) {
	address := cmp.Or(flags.gatewayAddress, "https://"+certificates.GatewayHost())
	parsed, err := url.Parse(address)
	// The host must be a DNS name, because the certificate rotator cannot issue a certificate for an IP address.
	if err != nil || address != "https://"+parsed.Host || !isDNSName(parsed.Hostname()) {
		return endpoint, "", errors.New(
			"--gateway-address must be https://HOST or https://HOST:PORT, with a DNS name for the host")
	}
	endpoint = gatewayclient.Endpoint{
		Address:  address,
		CABundle: certificates.GatewayCABundle,
		Token:    gatewayclient.TokenFromFile(flags.gatewayTokenFile),
	}
	return endpoint, parsed.Hostname(), nil
}

func isDNSName(host string) bool {
	return host != "" && net.ParseIP(host) == nil
}
