package agent

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
)

func TestDescribeErrorDropsTheLocalAddressAndDoesNotChangeTheError(t *testing.T) {
	g, loopback := NewWithT(t), net.IPv4(127, 0, 0, 1)
	shared := &net.OpError{
		Op:     "read",
		Net:    "tcp",
		Source: &net.TCPAddr{IP: loopback, Port: 50000},
		Addr:   &net.TCPAddr{IP: loopback, Port: 443},
		Err:    io.EOF,
	}
	g.Expect(describeError(fmt.Errorf("reading the response: %w", shared))).
		To(Equal("reading the response: read tcp 127.0.0.1:443: EOF"))
	g.Expect(shared.Source).NotTo(BeNil())
}

func TestADelegateIsRedirectedOnlyAsAPostToItsHost(t *testing.T) {
	first := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "https://farm.example/jobs", nil)
	via := []*http.Request{first}
	for _, c := range []struct {
		method, url string
		followed    bool
	}{
		{http.MethodPost, "https://farm.example/jobs/", true},
		{http.MethodGet, "https://farm.example/login", false},
		{http.MethodPost, "https://other.example/jobs", false},
		{http.MethodPost, "http://farm.example/jobs", false},
	} {
		redirect := httptest.NewRequestWithContext(t.Context(), c.method, c.url, nil)
		if err := checkDelegateRedirect(redirect, via); (err == nil) != c.followed {
			t.Errorf("%s %s: got %v", c.method, c.url, err)
		}
	}
}
