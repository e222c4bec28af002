---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workflowpolicies.windlass.dev
spec:
  group: windlass.dev
  names:
    kind: WorkflowPolicy
    listKind: WorkflowPolicyList
    plural: workflowpolicies
    shortNames:
    - wlpolicy
    singular: workflowpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.limits.activeRuns
      name: Active Runs
      type: integer
    - jsonPath: .spec.limits.storage
      name: Storage
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.namespaceSelector
      name: Selector
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: WorkflowPolicy lets an administrator set defaults, limits and
          network settings for many namespaces at once.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: WorkflowPolicySpec says what holds in the namespaces that
              a policy selects.
            properties:
              agent:
                description: Agent holds settings for the namespace's agent, and for
                  its plugins.
                properties:
                  pod:
                    description: |-
                      Pod holds settings for the agent's pod and for each plugin's. It has the fields of a stage's `pod`, except for
                      `serviceAccountName`, `initContainers` and `sidecars`, and it cannot hold expressions.
                      In its `patch`, the container `main` is the agent.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              defaults:
                description: Defaults holds settings for the workflows that do not
                  set them themselves. A run takes a copy when it starts.
                properties:
                  pod:
                    description: |-
                      Pod holds settings for every step's pod. The workflow's `defaults.pod` and a stage's `pod` override them field by
                      field.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  podGC:
                    description: PodGC is the `podGC` of each workflow that has none.
                    enum:
                    - Never
                    - OnPodCompletion
                    - OnPodSuccess
                    - OnRunCompletion
                    - OnRunSuccess
                    type: string
                  repository:
                    description: Repository is the `repository` of each workflow that
                      has none.
                    type: string
                  retry:
                    description: Retry is the `retry` of each pod and each idempotent
                      call that has none.
                    properties:
                      backoff:
                        description: Backoff sets the pauses between attempts.
                        properties:
                          factor:
                            description: Factor multiplies each pause to give the
                              next. It is at least 1, and the default is 2.
                            type: number
                          initial:
                            description: Initial is the first pause. The default is
                              `1s`.
                            type: string
                          max:
                            description: Max is the longest pause. The default is
                              `5m`.
                            type: string
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      disruptions:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Disruptions is the number of further attempts after `PodLost` that do not count against `limit`, and that `when`
                          is not asked about. It may be an expression. The default is 0.
                        x-kubernetes-int-or-string: true
                      limit:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Limit is the number of attempts after the first. It may be an expression, and -1 means no limit.
                          If it is left out, there is no limit with `maxDuration`, and otherwise only `disruptions` are retried.
                        x-kubernetes-int-or-string: true
                      maxDuration:
                        description: |-
                          MaxDuration is the time after which no further attempt starts, counted from the start of the first attempt.
                          Time spent waiting for a lock or a `parallelism` limit does not count.
                        type: string
                      when:
                        description: |-
                          When says whether to try again. It reads the attempt that has just ended as `last`.
                          By default any `Failed` or `Error` is retried, except for the reason `OutcomeUnknown`.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    description: Timeout limits each attempt of a pod or a call that
                      has no `timeout`.
                    type: string
                  ttl:
                    description: TTL is how long a finished run stays in the cluster,
                      for each outcome that the workflow's `ttl` leaves out.
                    properties:
                      failed:
                        description: Failed is the time for a run with any other outcome.
                        type: string
                      succeeded:
                        description: Succeeded is the time for a run that succeeded.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              limits:
                description: Limits holds limits that apply to each namespace separately.
                  The lowest of all policies holds.
                properties:
                  activeRuns:
                    description: |-
                      ActiveRuns is how many runs may be active at once, not counting nested runs. Further runs wait for their turn.
                      With 0, no run starts.
                    format: int32
                    type: integer
                  storage:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Storage is how much the gateway stores for the namespace,
                      such as `50Gi`.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              namespaceSelector:
                description: NamespaceSelector selects namespaces by their labels.
                  If it is empty or left out, it selects every namespace.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              network:
                description: |-
                  Network says how calls, plugins and transfers to or from a location reach servers outside the cluster.
                  It does not change the environment of a step.
                properties:
                  caBundleFrom:
                    description: |-
                      CABundleFrom names a key of a ConfigMap in Windlass's own namespace, which holds certificate authorities as PEM.
                      They are trusted in addition to the public ones.
                    properties:
                      configMapKeyRef:
                        description: ConfigMapKeyRef names a key of a ConfigMap in
                          the run's namespace or, for a policy, in Windlass's own.
                        properties:
                          key:
                            description: Key is the key within it.
                            type: string
                          name:
                            description: Name is the name of the ConfigMap or the
                              Secret.
                            type: string
                        required:
                        - key
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - configMapKeyRef
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  proxy:
                    description: Proxy names the proxies for requests that leave the
                      cluster.
                    properties:
                      http:
                        description: HTTP is the URL of the proxy for `http://` requests,
                          such as `http://proxy.corp:3128`.
                        pattern: ^[^@]*$
                        type: string
                      https:
                        description: HTTPS is the URL of the proxy for `https://`
                          requests.
                        pattern: ^[^@]*$
                        type: string
                      noProxy:
                        description: |-
                          NoProxy lists the hosts, domains and address ranges to reach directly, separated by commas, as in
                          `.corp,203.0.113.0/24`. The cluster's own addresses need not be listed.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: |-
                  Priority decides between the policies of a namespace where they differ. The higher priority wins, and then the
                  name that comes first in the alphabet. It has no effect on `limits`.
                format: int32
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
