// Serve runs the example delegate service, so that you can try examples/delegate.yaml in local mode.
package main

import (
	"log"
	"net/http"

	service "windlass.dev/windlass/examples/delegate-service"
)

func main() {
	log.Fatal(http.ListenAndServe("127.0.0.1:8080", http.HandlerFunc(service.Accept)))
}
