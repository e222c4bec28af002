# The gateway records here where each repository has been stored. The manifest has no data, so that applying it again
# does not overwrite those records.
apiVersion: v1
kind: ConfigMap
metadata:
  name: windlass-gateway-locations
