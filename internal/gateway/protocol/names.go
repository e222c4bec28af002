package protocol

// The Kubernetes objects through which clients find the gateway and verify its certificate.
const (
	// ServiceName is the name of the gateway's Service.
	ServiceName = "windlass-gateway"
	// ProxyPort selects the read-only port of the gateway's Service in a request to the API server's service proxy.
	ProxyPort = "https:" + ServiceName + ":read"
	// CertificateSecret is the Secret in which the manager stores the gateway's TLS certificate.
	CertificateSecret = "windlass-gateway-certificate"
	// CAKey is the key in CertificateSecret that holds the certificate of the signing authority.
	CAKey = "ca.crt"
	// AddressAnnotation is set on the gateway's Service in local mode, where the gateway has no pod to proxy to.
	// Its value is the gateway's URL.
	AddressAnnotation = "windlass.dev/address"
	// CAAnnotation is set beside AddressAnnotation. Its value is the certificate that clients must trust.
	CAAnnotation = "windlass.dev/authority"
)

// The Kubernetes objects through which the gateway finds the manager and verifies its certificate.
const (
	// ManagerService is the Service for which the manager's certificate is issued.
	ManagerService = "windlass-webhook-service"
	// ManagerCertificateSecret is the Secret in which the manager stores its own TLS certificate.
	ManagerCertificateSecret = "windlass-webhook-certificate"
	// ValidatingWebhooks is the ValidatingWebhookConfiguration whose CA bundle verifies the manager's certificate.
	ValidatingWebhooks = "windlass-validating-webhook-configuration"
)

// The routes that other programs need to know. The server package lists all of them.
const (
	// CallbacksPath is where delegates report their results. The full path is CallbacksPath/NAMESPACE/TASKSET/TASK.
	CallbacksPath = "/v1/callbacks"
	// DeliveryRoute is the http.ServeMux pattern for deliveries to webhook triggers. The gateway receives them on
	// this route, and forwards them to the same route of the manager.
	DeliveryRoute = "POST /v1/hooks/{namespace}/{workflow}/{trigger}"
)

// DefaultRepository is the repository that a run uses if it names none.
const DefaultRepository = "default"
