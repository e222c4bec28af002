apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namePrefix: windlass-
resources:
  - manifests.yaml
  - service.yaml
  - secret.yaml
patches:
  - path: matching.yaml
    target:
      kind: ValidatingWebhookConfiguration
# A patch cannot address every item of a list, so the first webhook is patched and its fields are copied to the others.
replacements:
  - source:
      kind: ValidatingWebhookConfiguration
      fieldPath: webhooks.0.matchConditions
    targets:
      - select:
          group: admissionregistration.k8s.io
        fieldPaths: [webhooks.*.matchConditions]
        options:
          create: true
  - source:
      kind: ValidatingWebhookConfiguration
      fieldPath: webhooks.0.rules.0.scope
    targets:
      - select:
          group: admissionregistration.k8s.io
        fieldPaths: [webhooks.*.rules.0.scope]
        options:
          create: true
