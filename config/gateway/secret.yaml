# The manager writes the certificate here. The manifest has no data, so that applying it again keeps the certificate.
apiVersion: v1
kind: Secret
metadata:
  name: windlass-gateway-certificate
