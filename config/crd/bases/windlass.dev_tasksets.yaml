---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: tasksets.windlass.dev
spec:
  group: windlass.dev
  names:
    categories:
    - windlass
    kind: TaskSet
    listKind: TaskSetList
    plural: tasksets
    shortNames:
    - wlts
    singular: taskset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.windlass\.dev/run
      name: Run
      type: string
    - jsonPath: .metadata.labels.windlass\.dev/stage
      name: Stage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Completed")].status
      name: Completed
      type: string
    - jsonPath: .status.conditions[?(@.type=="AgentReady")].reason
      name: Agent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: TaskSet is a bounded batch of calls for the namespace's agent,
          with their results.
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
            description: TaskSetSpec is a batch of calls. Only a task's `cancel` and
              `report` can be changed.
            properties:
              tasks:
                description: Tasks holds from 1 to 100 calls.
                items:
                  description: Task is one call for the agent.
                  properties:
                    attempt:
                      description: Attempt is the number of the current or last attempt,
                        from 1.
                      format: int32
                      type: integer
                    attempts:
                      description: |-
                        Attempts holds the outcomes of the earlier attempts, oldest first, up to the latest 20, or 5 for
                        an item of a loop.
                      items:
                        description: Outcome is how an attempt or a stage ended.
                        properties:
                          exitCode:
                            description: ExitCode is the main container's, if it ran
                              to an end.
                            format: int32
                            type: integer
                          message:
                            description: Message says the same in a sentence.
                            type: string
                          phase:
                            description: Phase is where the work stands.
                            type: string
                          reason:
                            description: Reason is one word for why it failed, or
                              for what it waits for.
                            type: string
                        type: object
                      type: array
                    bodyRef:
                      description: BodyRef is the request's body, if that is too large
                        for a TaskSet.
                      properties:
                        key:
                          description: Key is the place in the repository.
                          type: string
                        repository:
                          description: Repository names the gateway's repository.
                          type: string
                        sha256:
                          description: SHA256 is their checksum, in hexadecimal.
                          type: string
                        size:
                          description: Size is the number of bytes.
                          format: int64
                          type: integer
                      required:
                      - key
                      - repository
                      - sha256
                      - size
                      type: object
                    callback:
                      description: Callback is added to the body, which must be a
                        JSON object, with a token for this task alone.
                      properties:
                        caBundle:
                          description: CABundle is the gateway's authority, as PEM,
                            if the URL is its own.
                          type: string
                        outputs:
                          description: Outputs are those that the report is to have.
                          items:
                            description: |-
                              Output declares a value that a stage produces. It has at most one source: `path`, `stdout` or
                              `value`. With none, a container's output is the file `$OUTPUTS/NAME`.
                            properties:
                              default:
                                description: Default is used when the source gives
                                  nothing, and when the stage did not run.
                                x-kubernetes-preserve-unknown-fields: true
                              name:
                                description: Name is an identifier. Expressions read
                                  the value as `stages.STAGE.outputs.NAME`.
                                type: string
                              optional:
                                description: Optional lets the stage succeed without
                                  this output.
                                type: boolean
                              path:
                                description: |-
                                  Path is the file, or an artifact's file or folder, to read once the command has ended. One
                                  trailing newline is dropped from text.
                                type: string
                              retain:
                                description: Retain keeps an artifact after its run
                                  has been deleted.
                                type: boolean
                              stdout:
                                description: Stdout takes the command's standard output,
                                  or the last step's. One trailing newline is dropped.
                                type: boolean
                              to:
                                description: To is a location that gets a copy of
                                  an artifact, if the command succeeds.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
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
                                - artifact
                                type: string
                              value:
                                description: |-
                                  Value is any value, with expressions in its strings. In an `http` stage they may read
                                  `request` and `response`, and in a `resource` stage `resource`.
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        url:
                          description: URL is on the gateway.
                          type: string
                      required:
                      - url
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    cancel:
                      description: Cancel aborts the call, or keeps it from being
                        made. It cannot be taken back.
                      type: boolean
                    http:
                      description: 'HTTP is the call. Its request is sent as it is:
                        `${{` means nothing in it.'
                      properties:
                        body:
                          description: Body is the request's body, as text.
                          type: string
                        bodyBase64:
                          description: BodyBase64 is a body that is not text.
                          type: string
                        caBundle:
                          description: CABundle holds the authorities to trust in
                            the place of the public ones, as PEM or its base64.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the call if it holds,
                            even if `successCondition` holds too.
                          x-kubernetes-preserve-unknown-fields: true
                        headers:
                          description: Headers are sent with the request.
                          items:
                            description: Header is one header of a request.
                            properties:
                              name:
                                description: Name is the header's name.
                                type: string
                              prefix:
                                description: Prefix comes before the secret, as `Bearer
                                  ` does.
                                type: string
                              value:
                                description: Value is the header's value.
                                type: string
                              valueFrom:
                                description: ValueFrom takes the place of a value
                                  that is a secret. A location has `secretRef` instead.
                                properties:
                                  secretKeyRef:
                                    description: SecretKeyRef names a key of a Secret
                                      of the same namespace.
                                    properties:
                                      key:
                                        description: Key is the key.
                                        type: string
                                      name:
                                        description: Name is the object's name.
                                        type: string
                                    required:
                                    - key
                                    - name
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - secretKeyRef
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - name
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                        idempotent:
                          description: |-
                            Idempotent says whether the call may be sent again when its outcome is unknown. By default
                            that is so for GET, HEAD, OPTIONS, TRACE, PUT and DELETE, and for a poll.
                          type: boolean
                        insecureSkipVerify:
                          description: InsecureSkipVerify accepts any certificate.
                          type: boolean
                        json:
                          description: JSON is a body of any value, with expressions
                            in its strings. It sets `Content-Type`.
                          x-kubernetes-preserve-unknown-fields: true
                        method:
                          description: Method is `GET` by default.
                          type: string
                        pollInterval:
                          description: PollInterval has the request sent again after
                            so long, until one of the conditions holds.
                          type: string
                        query:
                          description: Query is added to the URL's. A list repeats
                            its name, and null leaves it out.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        successCondition:
                          description: SuccessCondition judges `response`. By default
                            any 2xx status is a success.
                          x-kubernetes-preserve-unknown-fields: true
                        url:
                          description: |-
                            URL is an `http` or `https` address. A value placed after the host is percent-escaped,
                            unless it is wrapped in `raw()`.
                          type: string
                        urlFrom:
                          description: URLFrom takes the place of a URL that is itself
                            a secret.
                          properties:
                            secretKeyRef:
                              description: SecretKeyRef names a key of a Secret of
                                the same namespace.
                              properties:
                                key:
                                  description: Key is the key.
                                  type: string
                                name:
                                  description: Name is the object's name.
                                  type: string
                              required:
                              - key
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - secretKeyRef
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is a DNS label, unique in the batch.
                      type: string
                    outputs:
                      description: Outputs are computed from the response.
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
                            description: |-
                              Path is the file, or an artifact's file or folder, to read once the command has ended. One
                              trailing newline is dropped from text.
                            type: string
                          retain:
                            description: Retain keeps an artifact after its run has
                              been deleted.
                            type: boolean
                          stdout:
                            description: Stdout takes the command's standard output,
                              or the last step's. One trailing newline is dropped.
                            type: boolean
                          to:
                            description: To is a location that gets a copy of an artifact,
                              if the command succeeds.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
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
                            - artifact
                            type: string
                          value:
                            description: |-
                              Value is any value, with expressions in its strings. In an `http` stage they may read
                              `request` and `response`, and in a `resource` stage `resource`.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    plugin:
                      description: Plugin takes the place of `http`.
                      properties:
                        offers:
                          description: Offers names the plugins to ask, in order,
                            until one takes the task.
                          items:
                            type: string
                          type: array
                        request:
                          description: Request is the body that they are sent.
                          type: string
                      required:
                      - offers
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    report:
                      description: Report is what has come to the callback. The gateway
                        sets it, once.
                      properties:
                        attempt:
                          description: Attempt is the one that a delegate's result
                            is for. Admission fills it in, and refuses another than
                            the current.
                          format: int32
                          type: integer
                        completedBy:
                          description: |-
                            CompletedBy is the user who answered. Admission fills it in, and expressions read it as
                            `stages.NAME.completedBy`.
                          type: string
                        message:
                          description: Message says why.
                          type: string
                        outputs:
                          description: Outputs gives the stage's declared outputs
                            their values.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        phase:
                          description: Phase is `Succeeded` or `Failed`, which approve
                            and reject.
                          type: string
                      required:
                      - phase
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    scope:
                      description: Scope holds the values that the conditions and
                        the outputs read.
                      properties:
                        index:
                          description: Index is read as `index`.
                          format: int32
                          type: integer
                        item:
                          description: Item is read as `item`, if `index` is set.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                        params:
                          additionalProperties:
                            description: 'TypedValue is a value with its declared
                              type, which JSON alone does not keep: 1.0 comes back
                              as 1.'
                            properties:
                              type:
                                description: Type is the declared type. Without one,
                                  the type is that of the JSON.
                                enum:
                                - string
                                - integer
                                - number
                                - boolean
                                - array
                                - object
                                - artifact
                                type: string
                              value:
                                description: Value is left out when the value is absent.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: Params is read as `params`.
                          type: object
                        run:
                          description: Run is read as `run`.
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            createdAt:
                              format: date-time
                              type: string
                            ending:
                              description: Ending is set for the stages of `finally`.
                              properties:
                                duration:
                                  description: Duration is the time that the stages
                                    took.
                                  type: string
                                failures:
                                  description: Failures lists up to 100 of the stages
                                    that are `Failed` or `Error`, allowed failures
                                    aside.
                                  items:
                                    description: Failure is a stage that did not succeed.
                                    properties:
                                      message:
                                        type: string
                                      phase:
                                        description: Phase is where a run, a stage
                                          or a call stands.
                                        type: string
                                      stage:
                                        type: string
                                    required:
                                    - phase
                                    - stage
                                    type: object
                                  type: array
                                phase:
                                  description: Phase is the outcome before `finally`.
                                  type: string
                              required:
                              - duration
                              - phase
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            namespace:
                              type: string
                            priority:
                              format: int32
                              type: integer
                            scheduledAt:
                              format: date-time
                              type: string
                            serviceAccountName:
                              type: string
                            uid:
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        stages:
                          additionalProperties:
                            description: StageFacts is what expressions know of a
                              stage that has ended.
                            properties:
                              completedBy:
                                description: CompletedBy is the user who answered
                                  an approval.
                                type: string
                              exitCode:
                                description: ExitCode is the main container's, if
                                  it ran to an end.
                                format: int32
                                type: integer
                              ip:
                                description: IP is the address of a daemon.
                                type: string
                              items:
                                description: Items lists the items of a loop, each
                                  with its phase and outputs.
                                x-kubernetes-preserve-unknown-fields: true
                              message:
                                description: Message says the same in a sentence.
                                type: string
                              outputs:
                                additionalProperties:
                                  description: 'TypedValue is a value with its declared
                                    type, which JSON alone does not keep: 1.0 comes
                                    back as 1.'
                                  properties:
                                    type:
                                      description: Type is the declared type. Without
                                        one, the type is that of the JSON.
                                      enum:
                                      - string
                                      - integer
                                      - number
                                      - boolean
                                      - array
                                      - object
                                      - artifact
                                      type: string
                                    value:
                                      description: Value is left out when the value
                                        is absent.
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                description: Outputs are the stage's outputs.
                                type: object
                              phase:
                                description: Phase is where the work stands.
                                type: string
                              reason:
                                description: Reason is one word for why it failed,
                                  or for what it waits for.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          description: Stages is read as `stages`.
                          type: object
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    shelf:
                      description: Shelf is where outputs over 64 KiB are kept. Without
                        it, they fail the call.
                      properties:
                        owner:
                          description: Owner is `runs/NAME/UID` for the outermost
                            run, or `stages/NAME/UID` for a Stage that stands alone.
                          type: string
                        repository:
                          description: Repository names the gateway's repository,
                            `default` by default.
                          type: string
                      required:
                      - owner
                      type: object
                    timeout:
                      description: Timeout limits the call, from its first claim.
                        It is 30s by default, but for a poll or a plugin.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            required:
            - tasks
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: TaskSetStatus holds the results, which the agent writes,
              and the conditions, which the manager writes.
            properties:
              conditions:
                description: Conditions holds `AgentReady` and `Completed`.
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
              results:
                description: Results has an entry for each task that an agent has
                  claimed.
                items:
                  description: TaskResult is first the claim on a task, in phase `Running`,
                    and then its result.
                  properties:
                    accepted:
                      description: Accepted is true once a plugin has said that it
                        is at work, and so expects to be asked again.
                      type: boolean
                    agent:
                      description: Agent identifies the process that claimed the task.
                        It is empty once that has handed the task on.
                      type: string
                    declined:
                      description: Declined lists the plugins that did not take the
                        task.
                      items:
                        type: string
                      type: array
                    message:
                      description: Message says the same in a sentence.
                      type: string
                    name:
                      description: Name is the task's.
                      type: string
                    outputs:
                      description: Outputs holds the outputs that could be computed.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    phase:
                      description: Phase is where the work stands.
                      type: string
                    reason:
                      description: Reason is one word for why it failed, or for what
                        it waits for.
                      type: string
                    startedAt:
                      description: StartedAt is when the task was first claimed.
                      format: date-time
                      type: string
                    tokenHash:
                      description: TokenHash is the SHA-256 of the callback's token,
                        in hexadecimal.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
