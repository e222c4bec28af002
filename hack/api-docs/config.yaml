processor:
  ignoreTypes:
    - List$
    - \.Artifact$ # no field has this type
  ignoreFields:
    - TypeMeta$
render:
  kubernetesVersion: "1.34"
