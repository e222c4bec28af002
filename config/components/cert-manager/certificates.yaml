apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: windlass-self-signed, namespace: windlass-system}
spec: {selfSigned: {}}
---
# An authority keeps its key when it is renewed, so that what it has signed stays good.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: windlass-webhook-authority, namespace: windlass-system}
spec:
  isCA: true
  commonName: windlass-webhook-authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  secretName: windlass-webhook-authority
  issuerRef: {name: windlass-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: windlass-webhook, namespace: windlass-system}
spec: {ca: {secretName: windlass-webhook-authority}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: windlass-webhook, namespace: windlass-system}
spec:
  dnsNames: [windlass-webhook-service.windlass-system.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  secretName: windlass-webhook-certificate
  issuerRef: {name: windlass-webhook}
---
# The gateway has an authority of its own, so that the API server trusts nothing that it serves.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: windlass-gateway-authority, namespace: windlass-system}
spec:
  isCA: true
  commonName: windlass-gateway-authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  secretName: windlass-gateway-authority
  issuerRef: {name: windlass-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: windlass-gateway, namespace: windlass-system}
spec: {ca: {secretName: windlass-gateway-authority}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: windlass-gateway, namespace: windlass-system}
spec:
  dnsNames: [windlass-gateway.windlass-system.svc]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  secretName: windlass-gateway-certificate
  issuerRef: {name: windlass-gateway}
