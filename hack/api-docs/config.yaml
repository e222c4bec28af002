processor:
  ignoreTypes:
    - List$
  ignoreFields:
    - TypeMeta$
render:
  kubernetesVersion: "1.34"
