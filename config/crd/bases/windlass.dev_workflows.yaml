---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: workflows.windlass.dev
spec:
  group: windlass.dev
  names:
    categories:
    - windlass
    kind: Workflow
    listKind: WorkflowList
    plural: workflows
    shortNames:
    - wlwf
    singular: workflow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.stageCount
      name: Stages
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Workflow is a reusable definition.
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
            description: WorkflowSpec is a graph of stages with its params and outputs.
            properties:
              outputs:
                description: Outputs are the values that a run reports when it ends.
                items:
                  description: WorkflowOutput declares a value that a run produces.
                  properties:
                    default:
                      description: Default is used when `value` reads something that
                        is absent.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is an identifier, and the key in the run's
                        `status.outputs`.
                      type: string
                    value:
                      description: Value is any value, with expressions in its strings.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - value
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              params:
                description: Params are the values that a run supplies.
                items:
                  description: Param declares a value that a run supplies.
                  properties:
                    default:
                      description: Default is used when the run gives no value. A
                        param without one is required.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      description: Description is shown to whoever leaves out a required
                        param.
                      type: string
                    enum:
                      description: Enum lists the only values allowed.
                      items:
                        description: Value is any JSON value. It is kept as text,
                          so integers stay exact.
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    name:
                      description: Name is an identifier. Expressions read the value
                        as `params.NAME`.
                      type: string
                    type:
                      description: Type is `string` by default.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              stages:
                description: Stages is the graph, of at most 2,000 stages.
                items:
                  description: StageDefinition is one stage of a workflow's graph.
                  properties:
                    allowFailure:
                      description: |-
                        AllowFailure keeps a `Failed` or `Error` of this stage from failing the run or stopping
                        the stages that need it.
                      type: boolean
                    always:
                      description: Always starts the stage once its needs have ended,
                        however they ended.
                      type: boolean
                    container:
                      description: 'Container runs a pod: a Kubernetes container,
                        plus `script`.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    http:
                      description: HTTP makes a call.
                      properties:
                        body:
                          description: Body is the request's body, as text.
                          type: string
                        headers:
                          description: Headers are sent with the request.
                          items:
                            description: Header is one header of a request.
                            properties:
                              name:
                                description: Name is the header's name.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                            required:
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        idempotent:
                          description: |-
                            Idempotent says whether the call may be sent again when its outcome is unknown. By default
                            that is so for GET, HEAD, OPTIONS, TRACE, PUT and DELETE.
                          type: boolean
                        method:
                          description: Method is `GET` by default.
                          type: string
                        successCondition:
                          description: SuccessCondition judges `response`. By default
                            any 2xx status is a success.
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: |-
                            URL is an `http` or `https` address. A value placed after the host is percent-escaped,
                            unless it is wrapped in `raw()`.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is a DNS label, unique in the workflow.
                      type: string
                    needs:
                      description: |-
                        Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
                        met by `Succeeded`, `Skipped` or an allowed failure.
                      items:
                        type: string
                      type: array
                    outputs:
                      description: Outputs are the values that the stage produces.
                      items:
                        description: |-
                          Output declares a value that a stage produces. It has at most one source: `path`, `stdout` or
                          `value`. With none, a container's output is the file `$OUTPUTS/NAME`.
                        properties:
                          default:
                            description: Default is used when the source gives nothing,
                              and when the stage did not run.
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: Name is an identifier. Expressions read the
                              value as `stages.STAGE.outputs.NAME`.
                            type: string
                          optional:
                            description: Optional lets the stage succeed without this
                              output.
                            type: boolean
                          path:
                            description: Path is the file to read once the command
                              has ended. One trailing newline is dropped.
                            type: string
                          stdout:
                            description: Stdout takes the command's standard output.
                              One trailing newline is dropped.
                            type: boolean
                          type:
                            description: |-
                              Type is `string` by default for a file or standard output, whose text is otherwise parsed as
                              JSON. An output with a `value` has the type of that expression by default.
                            enum:
                            - string
                            - integer
                            - number
                            - boolean
                            - array
                            - object
                            type: string
                          value:
                            description: |-
                              Value is any value, with expressions in its strings. In an `http` stage they may read
                              `request` and `response`.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    retry:
                      description: Retry tries the stage again when it does not succeed.
                      properties:
                        backoff:
                          description: Backoff sets the pauses between attempts.
                          properties:
                            factor:
                              description: Factor multiplies each pause to give the
                                next. It is at least 1, and 2 by default.
                              type: number
                            initial:
                              description: Initial is the first pause, 1s by default.
                              type: string
                            max:
                              description: Max is the longest pause, 5m by default.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        limit:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            Limit is the number of further attempts, or an expression that gives it; -1 means no limit.
                            It may be left out, for no limit, only when `maxDuration` is set.
                          x-kubernetes-int-or-string: true
                        maxDuration:
                          description: MaxDuration is the time, from the stage's start,
                            after which no further attempt starts.
                          type: string
                        when:
                          description: |-
                            When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                            retried, except `OutcomeUnknown`.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: |-
                        Timeout limits each attempt, from when its pod exists or its call begins. A call's is 30s by
                        default; a pod has none.
                      type: string
                    when:
                      description: When skips the stage if it is false.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: WorkflowStatus says whether a Workflow can be run.
            properties:
              conditions:
                description: Conditions holds `Ready`.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              stageCount:
                description: StageCount is the number of stages in the graph.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
