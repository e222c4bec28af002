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
              With only templates, it is a library.
            properties:
              archiveLogs:
                description: ArchiveLogs is `false` to let logs go with their pods.
                  By default they are kept in the run's repository.
                type: boolean
              defaults:
                description: Defaults apply to every stage that is a pod or a call,
                  in templates too.
                properties:
                  pod:
                    description: Pod lies under each stage's own, field by field.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  retry:
                    description: Retry is as on a stage.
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
                        description: |-
                          MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                          Waiting for a lock or a slot does not count.
                        type: string
                      when:
                        description: |-
                          When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                          retried, except `OutcomeUnknown`.
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  timeout:
                    description: Timeout is as on a stage.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              failFast:
                description: FailFast cancels the other stages at the first failure.
                type: boolean
              finally:
                description: |-
                  Finally is a second graph, run after the first has ended, however it ended. It may also read
                  `run.phase`, `run.duration` and `run.failures`. Its failure fails a run that had succeeded.
                items:
                  description: StageDefinition is one stage of a graph.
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
                    approval:
                      description: Approval waits for a person to set the Stage's
                        `spec.result`.
                      properties:
                        groups:
                          description: Groups are those whose members may answer.
                          items:
                            type: string
                          type: array
                        prompt:
                          description: Prompt is the question. The Stage and the run
                            show it while they wait.
                          type: string
                        users:
                          description: Users may answer. With neither users nor groups,
                            anyone who may update the Stage can.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    cache:
                      description: Cache reuses an earlier success.
                      properties:
                        key:
                          description: |-
                            Key says which successes count as the same. By default it is a hash of everything that the work
                            depends on, and a stage that depends on something which cannot be known is not cached.
                          type: string
                        maxAge:
                          description: MaxAge is how long a success is reused, `168h`
                            by default.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    container:
                      description: 'Container runs a pod: a Kubernetes container,
                        plus `script`.'
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    daemon:
                      description: |-
                        Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
                        ended. What needs it starts once its pod is ready, and being stopped is its success.
                      type: boolean
                    delegate:
                      description: Delegate posts the stage to an outside service,
                        and waits for its result.
                      properties:
                        config:
                          description: Config is text for the service.
                          type: string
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
                        type:
                          description: Type tells the service what kind of work it
                            is.
                          type: string
                        url:
                          description: URL gets one POST for each attempt, with the
                            stage, its workflow, its run and a callback.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fail:
                      description: Fail ends the stage as `Failed` at once, with this
                        message. With `when`, it is a check that needs no pod.
                      type: string
                    failFast:
                      description: |-
                        FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
                        `stages`, it is as on a workflow.
                      type: boolean
                    forEach:
                      description: |-
                        ForEach is a list, or an expression that gives one. The workload runs once for each entry,
                        with `item` and `index`, and each output becomes a list in that order.
                      x-kubernetes-preserve-unknown-fields: true
                    http:
                      description: HTTP makes a call.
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
                    inputs:
                      description: Inputs are files for a `container` or `steps`.
                      x-kubernetes-preserve-unknown-fields: true
                    locks:
                      description: Locks are taken, all together, for each attempt.
                      items:
                        description: Lock is a semaphore that all runs of a namespace
                          share. Waiters get it by priority, then by age.
                        properties:
                          limit:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                              Where limits differ, the lowest holds.
                            x-kubernetes-int-or-string: true
                          limitFrom:
                            description: LimitFrom reads the limit from a ConfigMap,
                              where 0 closes the lock.
                            properties:
                              configMapKeyRef:
                                description: ConfigMapKeyRef names a key of a ConfigMap
                                  in the run's namespace.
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
                            - configMapKeyRef
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: Name is any text of up to 253 bytes, and
                              may hold expressions.
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    matrix:
                      description: |-
                        Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
                        product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
                      x-kubernetes-preserve-unknown-fields: true
                    maxFailures:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
                        It is 0 by default.
                      x-kubernetes-int-or-string: true
                    name:
                      description: Name is a DNS label, unique over `stages` and `finally`.
                      type: string
                    needs:
                      description: |-
                        Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
                        met by `Succeeded`, `Skipped`, an allowed failure, or a daemon that is ready.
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
                    parallelism:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Parallelism is the most items of a loop that run at once, or an expression that gives it.
                        On a template with `stages`, it is as on a workflow.
                      x-kubernetes-int-or-string: true
                    plugin:
                      description: 'Plugin is `{NAME: any}`, a task for the executor
                        plugin of that name. Its strings may hold expressions.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod sets where and as whom a container runs.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: Resource creates, applies, patches, deletes or
                        gets a Kubernetes object.
                      properties:
                        action:
                          description: Action is `create`, `apply`, `patch`, `delete`
                            or `get`.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the stage once it holds,
                            even if `successCondition` holds too.
                          x-kubernetes-preserve-unknown-fields: true
                        manifest:
                          description: |-
                            Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
                            patch. Without a `target`, it also names the object to patch, delete or get.
                          x-kubernetes-preserve-unknown-fields: true
                        owned:
                          description: Owned has what is created or applied deleted
                            with the run, or with a Stage that stands alone.
                          type: boolean
                        patchType:
                          description: |-
                            PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
                            and `merge` for a custom one.
                          type: string
                        successCondition:
                          description: SuccessCondition is waited for. It does not
                            hold while it reads a field that is absent.
                          x-kubernetes-preserve-unknown-fields: true
                        target:
                          description: Target names what to patch, delete or get.
                          properties:
                            apiVersion:
                              description: APIVersion is as in a manifest, such as
                                `v1` or `batch/v1`.
                              type: string
                            kind:
                              description: Kind is as in a manifest, such as `Job`.
                              type: string
                            name:
                              description: Name is that of one object.
                              type: string
                            namespace:
                              description: Namespace is the stage's by default.
                              type: string
                            selector:
                              description: Selector is a label selector, such as `app=web,tier!=test`.
                                The objects are then `resource.items`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      description: Retry tries the stage, or an item of it, again
                        when it does not succeed.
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
                          description: |-
                            MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                            Waiting for a lock or a slot does not count.
                          type: string
                        when:
                          description: |-
                            When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                            retried, except `OutcomeUnknown`.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sleep:
                      description: Sleep waits so long.
                      type: string
                    steps:
                      description: |-
                        Steps runs named containers, each with an optional `script`, in order in one pod. They share
                        the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: |-
                        Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
                        call is 30s by default, unless it polls; other workloads have none.
                      type: string
                    uses:
                      description: Uses runs a template or a whole Workflow, and has
                        its outputs.
                      properties:
                        template:
                          description: Template is a template's name.
                          type: string
                        workflow:
                          description: Workflow is a Workflow's name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: |-
                        When skips the stage if it is false. In a loop, one that reads `item` or `index` is
                        evaluated for each item.
                      x-kubernetes-preserve-unknown-fields: true
                    with:
                      description: With gives the params of what the stage uses. Its
                        strings may hold expressions.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              locks:
                description: Locks are held for the whole run, `finally` included.
                items:
                  description: Lock is a semaphore that all runs of a namespace share.
                    Waiters get it by priority, then by age.
                  properties:
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                        Where limits differ, the lowest holds.
                      x-kubernetes-int-or-string: true
                    limitFrom:
                      description: LimitFrom reads the limit from a ConfigMap, where
                        0 closes the lock.
                      properties:
                        configMapKeyRef:
                          description: ConfigMapKeyRef names a key of a ConfigMap
                            in the run's namespace.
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
                      - configMapKeyRef
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is any text of up to 253 bytes, and may hold
                        expressions.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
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
              parallelism:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  Parallelism is the most pods and calls active at once, counted over loops and nested runs, or
                  an expression that gives it.
                x-kubernetes-int-or-string: true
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
                      - artifact
                      type: string
                    valueFrom:
                      description: ValueFrom is read when the run starts, in the place
                        of a default.
                      properties:
                        configMapKeyRef:
                          description: ConfigMapKeyRef names a key of a ConfigMap
                            in the run's namespace.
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
                      - configMapKeyRef
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              podGC:
                description: |-
                  PodGC says when finished pods are deleted. By default they go with the run, but for the
                  successful pods of a long loop's finished shards.
                enum:
                - Never
                - OnPodCompletion
                - OnPodSuccess
                - OnRunCompletion
                - OnRunSuccess
                type: string
              repository:
                description: |-
                  Repository names the gateway's repository that keeps the run's artifacts and large values,
                  `default` by default. That of the outermost run counts.
                type: string
              stages:
                description: Stages is the graph. A workflow has at most 2,000 stages,
                  those of `finally` and templates included.
                items:
                  description: StageDefinition is one stage of a graph.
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
                    approval:
                      description: Approval waits for a person to set the Stage's
                        `spec.result`.
                      properties:
                        groups:
                          description: Groups are those whose members may answer.
                          items:
                            type: string
                          type: array
                        prompt:
                          description: Prompt is the question. The Stage and the run
                            show it while they wait.
                          type: string
                        users:
                          description: Users may answer. With neither users nor groups,
                            anyone who may update the Stage can.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    cache:
                      description: Cache reuses an earlier success.
                      properties:
                        key:
                          description: |-
                            Key says which successes count as the same. By default it is a hash of everything that the work
                            depends on, and a stage that depends on something which cannot be known is not cached.
                          type: string
                        maxAge:
                          description: MaxAge is how long a success is reused, `168h`
                            by default.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    container:
                      description: 'Container runs a pod: a Kubernetes container,
                        plus `script`.'
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    daemon:
                      description: |-
                        Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
                        ended. What needs it starts once its pod is ready, and being stopped is its success.
                      type: boolean
                    delegate:
                      description: Delegate posts the stage to an outside service,
                        and waits for its result.
                      properties:
                        config:
                          description: Config is text for the service.
                          type: string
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
                        type:
                          description: Type tells the service what kind of work it
                            is.
                          type: string
                        url:
                          description: URL gets one POST for each attempt, with the
                            stage, its workflow, its run and a callback.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fail:
                      description: Fail ends the stage as `Failed` at once, with this
                        message. With `when`, it is a check that needs no pod.
                      type: string
                    failFast:
                      description: |-
                        FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
                        `stages`, it is as on a workflow.
                      type: boolean
                    forEach:
                      description: |-
                        ForEach is a list, or an expression that gives one. The workload runs once for each entry,
                        with `item` and `index`, and each output becomes a list in that order.
                      x-kubernetes-preserve-unknown-fields: true
                    http:
                      description: HTTP makes a call.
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
                    inputs:
                      description: Inputs are files for a `container` or `steps`.
                      x-kubernetes-preserve-unknown-fields: true
                    locks:
                      description: Locks are taken, all together, for each attempt.
                      items:
                        description: Lock is a semaphore that all runs of a namespace
                          share. Waiters get it by priority, then by age.
                        properties:
                          limit:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                              Where limits differ, the lowest holds.
                            x-kubernetes-int-or-string: true
                          limitFrom:
                            description: LimitFrom reads the limit from a ConfigMap,
                              where 0 closes the lock.
                            properties:
                              configMapKeyRef:
                                description: ConfigMapKeyRef names a key of a ConfigMap
                                  in the run's namespace.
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
                            - configMapKeyRef
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: Name is any text of up to 253 bytes, and
                              may hold expressions.
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    matrix:
                      description: |-
                        Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
                        product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
                      x-kubernetes-preserve-unknown-fields: true
                    maxFailures:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
                        It is 0 by default.
                      x-kubernetes-int-or-string: true
                    name:
                      description: Name is a DNS label, unique over `stages` and `finally`.
                      type: string
                    needs:
                      description: |-
                        Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
                        met by `Succeeded`, `Skipped`, an allowed failure, or a daemon that is ready.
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
                    parallelism:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Parallelism is the most items of a loop that run at once, or an expression that gives it.
                        On a template with `stages`, it is as on a workflow.
                      x-kubernetes-int-or-string: true
                    plugin:
                      description: 'Plugin is `{NAME: any}`, a task for the executor
                        plugin of that name. Its strings may hold expressions.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod sets where and as whom a container runs.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: Resource creates, applies, patches, deletes or
                        gets a Kubernetes object.
                      properties:
                        action:
                          description: Action is `create`, `apply`, `patch`, `delete`
                            or `get`.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the stage once it holds,
                            even if `successCondition` holds too.
                          x-kubernetes-preserve-unknown-fields: true
                        manifest:
                          description: |-
                            Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
                            patch. Without a `target`, it also names the object to patch, delete or get.
                          x-kubernetes-preserve-unknown-fields: true
                        owned:
                          description: Owned has what is created or applied deleted
                            with the run, or with a Stage that stands alone.
                          type: boolean
                        patchType:
                          description: |-
                            PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
                            and `merge` for a custom one.
                          type: string
                        successCondition:
                          description: SuccessCondition is waited for. It does not
                            hold while it reads a field that is absent.
                          x-kubernetes-preserve-unknown-fields: true
                        target:
                          description: Target names what to patch, delete or get.
                          properties:
                            apiVersion:
                              description: APIVersion is as in a manifest, such as
                                `v1` or `batch/v1`.
                              type: string
                            kind:
                              description: Kind is as in a manifest, such as `Job`.
                              type: string
                            name:
                              description: Name is that of one object.
                              type: string
                            namespace:
                              description: Namespace is the stage's by default.
                              type: string
                            selector:
                              description: Selector is a label selector, such as `app=web,tier!=test`.
                                The objects are then `resource.items`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      description: Retry tries the stage, or an item of it, again
                        when it does not succeed.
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
                          description: |-
                            MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                            Waiting for a lock or a slot does not count.
                          type: string
                        when:
                          description: |-
                            When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                            retried, except `OutcomeUnknown`.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sleep:
                      description: Sleep waits so long.
                      type: string
                    steps:
                      description: |-
                        Steps runs named containers, each with an optional `script`, in order in one pod. They share
                        the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: |-
                        Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
                        call is 30s by default, unless it polls; other workloads have none.
                      type: string
                    uses:
                      description: Uses runs a template or a whole Workflow, and has
                        its outputs.
                      properties:
                        template:
                          description: Template is a template's name.
                          type: string
                        workflow:
                          description: Workflow is a Workflow's name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: |-
                        When skips the stage if it is false. In a loop, one that reads `item` or `index` is
                        evaluated for each item.
                      x-kubernetes-preserve-unknown-fields: true
                    with:
                      description: With gives the params of what the stage uses. Its
                        strings may hold expressions.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              templates:
                description: Templates are what stages can use.
                items:
                  description: |-
                    Template is work that stages can use: either one stage's workload and policy, or a graph. It sees
                    its own `params`, and `run` is the outermost run.
                  properties:
                    allowFailure:
                      description: AllowFailure is as on a stage, for each stage that
                        uses the template.
                      type: boolean
                    approval:
                      description: Approval waits for a person to set the Stage's
                        `spec.result`.
                      properties:
                        groups:
                          description: Groups are those whose members may answer.
                          items:
                            type: string
                          type: array
                        prompt:
                          description: Prompt is the question. The Stage and the run
                            show it while they wait.
                          type: string
                        users:
                          description: Users may answer. With neither users nor groups,
                            anyone who may update the Stage can.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    cache:
                      description: Cache reuses an earlier success.
                      properties:
                        key:
                          description: |-
                            Key says which successes count as the same. By default it is a hash of everything that the work
                            depends on, and a stage that depends on something which cannot be known is not cached.
                          type: string
                        maxAge:
                          description: MaxAge is how long a success is reused, `168h`
                            by default.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    container:
                      description: 'Container runs a pod: a Kubernetes container,
                        plus `script`.'
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    daemon:
                      description: |-
                        Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
                        ended. What needs it starts once its pod is ready, and being stopped is its success.
                      type: boolean
                    delegate:
                      description: Delegate posts the stage to an outside service,
                        and waits for its result.
                      properties:
                        config:
                          description: Config is text for the service.
                          type: string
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
                        type:
                          description: Type tells the service what kind of work it
                            is.
                          type: string
                        url:
                          description: URL gets one POST for each attempt, with the
                            stage, its workflow, its run and a callback.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    fail:
                      description: Fail ends the stage as `Failed` at once, with this
                        message. With `when`, it is a check that needs no pod.
                      type: string
                    failFast:
                      description: |-
                        FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
                        `stages`, it is as on a workflow.
                      type: boolean
                    finally:
                      description: Finally runs after `stages`, however they ended.
                      items:
                        description: StageDefinition is one stage of a graph.
                        properties:
                          allowFailure:
                            description: |-
                              AllowFailure keeps a `Failed` or `Error` of this stage from failing the run or stopping
                              the stages that need it.
                            type: boolean
                          always:
                            description: Always starts the stage once its needs have
                              ended, however they ended.
                            type: boolean
                          approval:
                            description: Approval waits for a person to set the Stage's
                              `spec.result`.
                            properties:
                              groups:
                                description: Groups are those whose members may answer.
                                items:
                                  type: string
                                type: array
                              prompt:
                                description: Prompt is the question. The Stage and
                                  the run show it while they wait.
                                type: string
                              users:
                                description: Users may answer. With neither users
                                  nor groups, anyone who may update the Stage can.
                                items:
                                  type: string
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          cache:
                            description: Cache reuses an earlier success.
                            properties:
                              key:
                                description: |-
                                  Key says which successes count as the same. By default it is a hash of everything that the work
                                  depends on, and a stage that depends on something which cannot be known is not cached.
                                type: string
                              maxAge:
                                description: MaxAge is how long a success is reused,
                                  `168h` by default.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          container:
                            description: 'Container runs a pod: a Kubernetes container,
                              plus `script`.'
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          daemon:
                            description: |-
                              Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
                              ended. What needs it starts once its pod is ready, and being stopped is its success.
                            type: boolean
                          delegate:
                            description: Delegate posts the stage to an outside service,
                              and waits for its result.
                            properties:
                              config:
                                description: Config is text for the service.
                                type: string
                              headers:
                                description: Headers are sent with the request.
                                items:
                                  description: Header is one header of a request.
                                  properties:
                                    name:
                                      description: Name is the header's name.
                                      type: string
                                    prefix:
                                      description: Prefix comes before the secret,
                                        as `Bearer ` does.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom takes the place of a
                                        value that is a secret. A location has `secretRef`
                                        instead.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret of the same namespace.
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
                              type:
                                description: Type tells the service what kind of work
                                  it is.
                                type: string
                              url:
                                description: URL gets one POST for each attempt, with
                                  the stage, its workflow, its run and a callback.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          fail:
                            description: Fail ends the stage as `Failed` at once,
                              with this message. With `when`, it is a check that needs
                              no pod.
                            type: string
                          failFast:
                            description: |-
                              FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
                              `stages`, it is as on a workflow.
                            type: boolean
                          forEach:
                            description: |-
                              ForEach is a list, or an expression that gives one. The workload runs once for each entry,
                              with `item` and `index`, and each output becomes a list in that order.
                            x-kubernetes-preserve-unknown-fields: true
                          http:
                            description: HTTP makes a call.
                            properties:
                              body:
                                description: Body is the request's body, as text.
                                type: string
                              bodyBase64:
                                description: BodyBase64 is a body that is not text.
                                type: string
                              caBundle:
                                description: CABundle holds the authorities to trust
                                  in the place of the public ones, as PEM or its base64.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the call if it
                                  holds, even if `successCondition` holds too.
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
                                      description: Prefix comes before the secret,
                                        as `Bearer ` does.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom takes the place of a
                                        value that is a secret. A location has `secretRef`
                                        instead.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret of the same namespace.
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
                                description: PollInterval has the request sent again
                                  after so long, until one of the conditions holds.
                                type: string
                              query:
                                description: Query is added to the URL's. A list repeats
                                  its name, and null leaves it out.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              successCondition:
                                description: SuccessCondition judges `response`. By
                                  default any 2xx status is a success.
                                x-kubernetes-preserve-unknown-fields: true
                              url:
                                description: |-
                                  URL is an `http` or `https` address. A value placed after the host is percent-escaped,
                                  unless it is wrapped in `raw()`.
                                type: string
                              urlFrom:
                                description: URLFrom takes the place of a URL that
                                  is itself a secret.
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
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          inputs:
                            description: Inputs are files for a `container` or `steps`.
                            x-kubernetes-preserve-unknown-fields: true
                          locks:
                            description: Locks are taken, all together, for each attempt.
                            items:
                              description: Lock is a semaphore that all runs of a
                                namespace share. Waiters get it by priority, then
                                by age.
                              properties:
                                limit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: |-
                                    Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                                    Where limits differ, the lowest holds.
                                  x-kubernetes-int-or-string: true
                                limitFrom:
                                  description: LimitFrom reads the limit from a ConfigMap,
                                    where 0 closes the lock.
                                  properties:
                                    configMapKeyRef:
                                      description: ConfigMapKeyRef names a key of
                                        a ConfigMap in the run's namespace.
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
                                  - configMapKeyRef
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: Name is any text of up to 253 bytes,
                                    and may hold expressions.
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          matrix:
                            description: |-
                              Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
                              product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
                            x-kubernetes-preserve-unknown-fields: true
                          maxFailures:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
                              It is 0 by default.
                            x-kubernetes-int-or-string: true
                          name:
                            description: Name is a DNS label, unique over `stages`
                              and `finally`.
                            type: string
                          needs:
                            description: |-
                              Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
                              met by `Succeeded`, `Skipped`, an allowed failure, or a daemon that is ready.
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
                                  description: Default is used when the source gives
                                    nothing, and when the stage did not run.
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: Name is an identifier. Expressions
                                    read the value as `stages.STAGE.outputs.NAME`.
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
                                  description: Retain keeps an artifact after its
                                    run has been deleted.
                                  type: boolean
                                stdout:
                                  description: Stdout takes the command's standard
                                    output, or the last step's. One trailing newline
                                    is dropped.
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
                          parallelism:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              Parallelism is the most items of a loop that run at once, or an expression that gives it.
                              On a template with `stages`, it is as on a workflow.
                            x-kubernetes-int-or-string: true
                          plugin:
                            description: 'Plugin is `{NAME: any}`, a task for the
                              executor plugin of that name. Its strings may hold expressions.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pod:
                            description: Pod sets where and as whom a container runs.
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          resource:
                            description: Resource creates, applies, patches, deletes
                              or gets a Kubernetes object.
                            properties:
                              action:
                                description: Action is `create`, `apply`, `patch`,
                                  `delete` or `get`.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the stage once
                                  it holds, even if `successCondition` holds too.
                                x-kubernetes-preserve-unknown-fields: true
                              manifest:
                                description: |-
                                  Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
                                  patch. Without a `target`, it also names the object to patch, delete or get.
                                x-kubernetes-preserve-unknown-fields: true
                              owned:
                                description: Owned has what is created or applied
                                  deleted with the run, or with a Stage that stands
                                  alone.
                                type: boolean
                              patchType:
                                description: |-
                                  PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
                                  and `merge` for a custom one.
                                type: string
                              successCondition:
                                description: SuccessCondition is waited for. It does
                                  not hold while it reads a field that is absent.
                                x-kubernetes-preserve-unknown-fields: true
                              target:
                                description: Target names what to patch, delete or
                                  get.
                                properties:
                                  apiVersion:
                                    description: APIVersion is as in a manifest, such
                                      as `v1` or `batch/v1`.
                                    type: string
                                  kind:
                                    description: Kind is as in a manifest, such as
                                      `Job`.
                                    type: string
                                  name:
                                    description: Name is that of one object.
                                    type: string
                                  namespace:
                                    description: Namespace is the stage's by default.
                                    type: string
                                  selector:
                                    description: Selector is a label selector, such
                                      as `app=web,tier!=test`. The objects are then
                                      `resource.items`.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          retry:
                            description: Retry tries the stage, or an item of it,
                              again when it does not succeed.
                            properties:
                              backoff:
                                description: Backoff sets the pauses between attempts.
                                properties:
                                  factor:
                                    description: Factor multiplies each pause to give
                                      the next. It is at least 1, and 2 by default.
                                    type: number
                                  initial:
                                    description: Initial is the first pause, 1s by
                                      default.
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
                                description: |-
                                  MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                                  Waiting for a lock or a slot does not count.
                                type: string
                              when:
                                description: |-
                                  When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                                  retried, except `OutcomeUnknown`.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          sleep:
                            description: Sleep waits so long.
                            type: string
                          steps:
                            description: |-
                              Steps runs named containers, each with an optional `script`, in order in one pod. They share
                              the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
                            x-kubernetes-preserve-unknown-fields: true
                          timeout:
                            description: |-
                              Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
                              call is 30s by default, unless it polls; other workloads have none.
                            type: string
                          uses:
                            description: Uses runs a template or a whole Workflow,
                              and has its outputs.
                            properties:
                              template:
                                description: Template is a template's name.
                                type: string
                              workflow:
                                description: Workflow is a Workflow's name.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          when:
                            description: |-
                              When skips the stage if it is false. In a loop, one that reads `item` or `index` is
                              evaluated for each item.
                            x-kubernetes-preserve-unknown-fields: true
                          with:
                            description: With gives the params of what the stage uses.
                              Its strings may hold expressions.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    forEach:
                      description: |-
                        ForEach is a list, or an expression that gives one. The workload runs once for each entry,
                        with `item` and `index`, and each output becomes a list in that order.
                      x-kubernetes-preserve-unknown-fields: true
                    http:
                      description: HTTP makes a call.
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
                    inputs:
                      description: Inputs are files for a `container` or `steps`.
                      x-kubernetes-preserve-unknown-fields: true
                    locks:
                      description: Locks are taken, all together, for each attempt.
                      items:
                        description: Lock is a semaphore that all runs of a namespace
                          share. Waiters get it by priority, then by age.
                        properties:
                          limit:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                              Where limits differ, the lowest holds.
                            x-kubernetes-int-or-string: true
                          limitFrom:
                            description: LimitFrom reads the limit from a ConfigMap,
                              where 0 closes the lock.
                            properties:
                              configMapKeyRef:
                                description: ConfigMapKeyRef names a key of a ConfigMap
                                  in the run's namespace.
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
                            - configMapKeyRef
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          name:
                            description: Name is any text of up to 253 bytes, and
                              may hold expressions.
                            type: string
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    matrix:
                      description: |-
                        Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
                        product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
                      x-kubernetes-preserve-unknown-fields: true
                    maxFailures:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
                        It is 0 by default.
                      x-kubernetes-int-or-string: true
                    name:
                      description: Name is a DNS label, unique in the workflow.
                      type: string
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
                    parallelism:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Parallelism is the most items of a loop that run at once, or an expression that gives it.
                        On a template with `stages`, it is as on a workflow.
                      x-kubernetes-int-or-string: true
                    params:
                      description: Params are the values that a stage gives in `with`.
                      items:
                        description: Param declares a value that a run supplies.
                        properties:
                          default:
                            description: Default is used when the run gives no value.
                              A param without one is required.
                            x-kubernetes-preserve-unknown-fields: true
                          description:
                            description: Description is shown to whoever leaves out
                              a required param.
                            type: string
                          enum:
                            description: Enum lists the only values allowed.
                            items:
                              description: Value is any JSON value. It is kept as
                                text, so integers stay exact.
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          name:
                            description: Name is an identifier. Expressions read the
                              value as `params.NAME`.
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
                            - artifact
                            type: string
                          valueFrom:
                            description: ValueFrom is read when the run starts, in
                              the place of a default.
                            properties:
                              configMapKeyRef:
                                description: ConfigMapKeyRef names a key of a ConfigMap
                                  in the run's namespace.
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
                            - configMapKeyRef
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    plugin:
                      description: 'Plugin is `{NAME: any}`, a task for the executor
                        plugin of that name. Its strings may hold expressions.'
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    pod:
                      description: Pod sets where and as whom a container runs.
                      type: object
                      x-kubernetes-map-type: atomic
                      x-kubernetes-preserve-unknown-fields: true
                    resource:
                      description: Resource creates, applies, patches, deletes or
                        gets a Kubernetes object.
                      properties:
                        action:
                          description: Action is `create`, `apply`, `patch`, `delete`
                            or `get`.
                          type: string
                        failureCondition:
                          description: FailureCondition fails the stage once it holds,
                            even if `successCondition` holds too.
                          x-kubernetes-preserve-unknown-fields: true
                        manifest:
                          description: |-
                            Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
                            patch. Without a `target`, it also names the object to patch, delete or get.
                          x-kubernetes-preserve-unknown-fields: true
                        owned:
                          description: Owned has what is created or applied deleted
                            with the run, or with a Stage that stands alone.
                          type: boolean
                        patchType:
                          description: |-
                            PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
                            and `merge` for a custom one.
                          type: string
                        successCondition:
                          description: SuccessCondition is waited for. It does not
                            hold while it reads a field that is absent.
                          x-kubernetes-preserve-unknown-fields: true
                        target:
                          description: Target names what to patch, delete or get.
                          properties:
                            apiVersion:
                              description: APIVersion is as in a manifest, such as
                                `v1` or `batch/v1`.
                              type: string
                            kind:
                              description: Kind is as in a manifest, such as `Job`.
                              type: string
                            name:
                              description: Name is that of one object.
                              type: string
                            namespace:
                              description: Namespace is the stage's by default.
                              type: string
                            selector:
                              description: Selector is a label selector, such as `app=web,tier!=test`.
                                The objects are then `resource.items`.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    retry:
                      description: Retry tries the stage, or an item of it, again
                        when it does not succeed.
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
                          description: |-
                            MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                            Waiting for a lock or a slot does not count.
                          type: string
                        when:
                          description: |-
                            When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                            retried, except `OutcomeUnknown`.
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    sleep:
                      description: Sleep waits so long.
                      type: string
                    stages:
                      description: Stages is a graph, in the place of a workload.
                        Each of the template's outputs then has a `value`.
                      items:
                        description: StageDefinition is one stage of a graph.
                        properties:
                          allowFailure:
                            description: |-
                              AllowFailure keeps a `Failed` or `Error` of this stage from failing the run or stopping
                              the stages that need it.
                            type: boolean
                          always:
                            description: Always starts the stage once its needs have
                              ended, however they ended.
                            type: boolean
                          approval:
                            description: Approval waits for a person to set the Stage's
                              `spec.result`.
                            properties:
                              groups:
                                description: Groups are those whose members may answer.
                                items:
                                  type: string
                                type: array
                              prompt:
                                description: Prompt is the question. The Stage and
                                  the run show it while they wait.
                                type: string
                              users:
                                description: Users may answer. With neither users
                                  nor groups, anyone who may update the Stage can.
                                items:
                                  type: string
                                type: array
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          cache:
                            description: Cache reuses an earlier success.
                            properties:
                              key:
                                description: |-
                                  Key says which successes count as the same. By default it is a hash of everything that the work
                                  depends on, and a stage that depends on something which cannot be known is not cached.
                                type: string
                              maxAge:
                                description: MaxAge is how long a success is reused,
                                  `168h` by default.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          container:
                            description: 'Container runs a pod: a Kubernetes container,
                              plus `script`.'
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          daemon:
                            description: |-
                              Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
                              ended. What needs it starts once its pod is ready, and being stopped is its success.
                            type: boolean
                          delegate:
                            description: Delegate posts the stage to an outside service,
                              and waits for its result.
                            properties:
                              config:
                                description: Config is text for the service.
                                type: string
                              headers:
                                description: Headers are sent with the request.
                                items:
                                  description: Header is one header of a request.
                                  properties:
                                    name:
                                      description: Name is the header's name.
                                      type: string
                                    prefix:
                                      description: Prefix comes before the secret,
                                        as `Bearer ` does.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom takes the place of a
                                        value that is a secret. A location has `secretRef`
                                        instead.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret of the same namespace.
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
                              type:
                                description: Type tells the service what kind of work
                                  it is.
                                type: string
                              url:
                                description: URL gets one POST for each attempt, with
                                  the stage, its workflow, its run and a callback.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          fail:
                            description: Fail ends the stage as `Failed` at once,
                              with this message. With `when`, it is a check that needs
                              no pod.
                            type: string
                          failFast:
                            description: |-
                              FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
                              `stages`, it is as on a workflow.
                            type: boolean
                          forEach:
                            description: |-
                              ForEach is a list, or an expression that gives one. The workload runs once for each entry,
                              with `item` and `index`, and each output becomes a list in that order.
                            x-kubernetes-preserve-unknown-fields: true
                          http:
                            description: HTTP makes a call.
                            properties:
                              body:
                                description: Body is the request's body, as text.
                                type: string
                              bodyBase64:
                                description: BodyBase64 is a body that is not text.
                                type: string
                              caBundle:
                                description: CABundle holds the authorities to trust
                                  in the place of the public ones, as PEM or its base64.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the call if it
                                  holds, even if `successCondition` holds too.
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
                                      description: Prefix comes before the secret,
                                        as `Bearer ` does.
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      type: string
                                    valueFrom:
                                      description: ValueFrom takes the place of a
                                        value that is a secret. A location has `secretRef`
                                        instead.
                                      properties:
                                        secretKeyRef:
                                          description: SecretKeyRef names a key of
                                            a Secret of the same namespace.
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
                                description: PollInterval has the request sent again
                                  after so long, until one of the conditions holds.
                                type: string
                              query:
                                description: Query is added to the URL's. A list repeats
                                  its name, and null leaves it out.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              successCondition:
                                description: SuccessCondition judges `response`. By
                                  default any 2xx status is a success.
                                x-kubernetes-preserve-unknown-fields: true
                              url:
                                description: |-
                                  URL is an `http` or `https` address. A value placed after the host is percent-escaped,
                                  unless it is wrapped in `raw()`.
                                type: string
                              urlFrom:
                                description: URLFrom takes the place of a URL that
                                  is itself a secret.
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
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          inputs:
                            description: Inputs are files for a `container` or `steps`.
                            x-kubernetes-preserve-unknown-fields: true
                          locks:
                            description: Locks are taken, all together, for each attempt.
                            items:
                              description: Lock is a semaphore that all runs of a
                                namespace share. Waiters get it by priority, then
                                by age.
                              properties:
                                limit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  description: |-
                                    Limit is how many may hold it at once, or an expression that gives that. It is 1 by default.
                                    Where limits differ, the lowest holds.
                                  x-kubernetes-int-or-string: true
                                limitFrom:
                                  description: LimitFrom reads the limit from a ConfigMap,
                                    where 0 closes the lock.
                                  properties:
                                    configMapKeyRef:
                                      description: ConfigMapKeyRef names a key of
                                        a ConfigMap in the run's namespace.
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
                                  - configMapKeyRef
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: Name is any text of up to 253 bytes,
                                    and may hold expressions.
                                  type: string
                              required:
                              - name
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          matrix:
                            description: |-
                              Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
                              product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
                            x-kubernetes-preserve-unknown-fields: true
                          maxFailures:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
                              It is 0 by default.
                            x-kubernetes-int-or-string: true
                          name:
                            description: Name is a DNS label, unique over `stages`
                              and `finally`.
                            type: string
                          needs:
                            description: |-
                              Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
                              met by `Succeeded`, `Skipped`, an allowed failure, or a daemon that is ready.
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
                                  description: Default is used when the source gives
                                    nothing, and when the stage did not run.
                                  x-kubernetes-preserve-unknown-fields: true
                                name:
                                  description: Name is an identifier. Expressions
                                    read the value as `stages.STAGE.outputs.NAME`.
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
                                  description: Retain keeps an artifact after its
                                    run has been deleted.
                                  type: boolean
                                stdout:
                                  description: Stdout takes the command's standard
                                    output, or the last step's. One trailing newline
                                    is dropped.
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
                          parallelism:
                            anyOf:
                            - type: integer
                            - type: string
                            description: |-
                              Parallelism is the most items of a loop that run at once, or an expression that gives it.
                              On a template with `stages`, it is as on a workflow.
                            x-kubernetes-int-or-string: true
                          plugin:
                            description: 'Plugin is `{NAME: any}`, a task for the
                              executor plugin of that name. Its strings may hold expressions.'
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          pod:
                            description: Pod sets where and as whom a container runs.
                            type: object
                            x-kubernetes-map-type: atomic
                            x-kubernetes-preserve-unknown-fields: true
                          resource:
                            description: Resource creates, applies, patches, deletes
                              or gets a Kubernetes object.
                            properties:
                              action:
                                description: Action is `create`, `apply`, `patch`,
                                  `delete` or `get`.
                                type: string
                              failureCondition:
                                description: FailureCondition fails the stage once
                                  it holds, even if `successCondition` holds too.
                                x-kubernetes-preserve-unknown-fields: true
                              manifest:
                                description: |-
                                  Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
                                  patch. Without a `target`, it also names the object to patch, delete or get.
                                x-kubernetes-preserve-unknown-fields: true
                              owned:
                                description: Owned has what is created or applied
                                  deleted with the run, or with a Stage that stands
                                  alone.
                                type: boolean
                              patchType:
                                description: |-
                                  PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
                                  and `merge` for a custom one.
                                type: string
                              successCondition:
                                description: SuccessCondition is waited for. It does
                                  not hold while it reads a field that is absent.
                                x-kubernetes-preserve-unknown-fields: true
                              target:
                                description: Target names what to patch, delete or
                                  get.
                                properties:
                                  apiVersion:
                                    description: APIVersion is as in a manifest, such
                                      as `v1` or `batch/v1`.
                                    type: string
                                  kind:
                                    description: Kind is as in a manifest, such as
                                      `Job`.
                                    type: string
                                  name:
                                    description: Name is that of one object.
                                    type: string
                                  namespace:
                                    description: Namespace is the stage's by default.
                                    type: string
                                  selector:
                                    description: Selector is a label selector, such
                                      as `app=web,tier!=test`. The objects are then
                                      `resource.items`.
                                    type: string
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          retry:
                            description: Retry tries the stage, or an item of it,
                              again when it does not succeed.
                            properties:
                              backoff:
                                description: Backoff sets the pauses between attempts.
                                properties:
                                  factor:
                                    description: Factor multiplies each pause to give
                                      the next. It is at least 1, and 2 by default.
                                    type: number
                                  initial:
                                    description: Initial is the first pause, 1s by
                                      default.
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
                                description: |-
                                  MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
                                  Waiting for a lock or a slot does not count.
                                type: string
                              when:
                                description: |-
                                  When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
                                  retried, except `OutcomeUnknown`.
                                x-kubernetes-preserve-unknown-fields: true
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          sleep:
                            description: Sleep waits so long.
                            type: string
                          steps:
                            description: |-
                              Steps runs named containers, each with an optional `script`, in order in one pod. They share
                              the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
                            x-kubernetes-preserve-unknown-fields: true
                          timeout:
                            description: |-
                              Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
                              call is 30s by default, unless it polls; other workloads have none.
                            type: string
                          uses:
                            description: Uses runs a template or a whole Workflow,
                              and has its outputs.
                            properties:
                              template:
                                description: Template is a template's name.
                                type: string
                              workflow:
                                description: Workflow is a Workflow's name.
                                type: string
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          when:
                            description: |-
                              When skips the stage if it is false. In a loop, one that reads `item` or `index` is
                              evaluated for each item.
                            x-kubernetes-preserve-unknown-fields: true
                          with:
                            description: With gives the params of what the stage uses.
                              Its strings may hold expressions.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    steps:
                      description: |-
                        Steps runs named containers, each with an optional `script`, in order in one pod. They share
                        the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: |-
                        Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
                        call is 30s by default, unless it polls; other workloads have none.
                      type: string
                    uses:
                      description: Uses runs a template or a whole Workflow, and has
                        its outputs.
                      properties:
                        template:
                          description: Template is a template's name.
                          type: string
                        workflow:
                          description: Workflow is a Workflow's name.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: |-
                        When skips the stage if it is false. In a loop, one that reads `item` or `index` is
                        evaluated for each item.
                      x-kubernetes-preserve-unknown-fields: true
                    with:
                      description: With gives the params of what the stage uses. Its
                        strings may hold expressions.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              timeout:
                description: Timeout limits `stages`, from when the run has its locks.
                  It does not cut `finally` short.
                type: string
              triggers:
                description: Triggers start runs.
                items:
                  description: Trigger starts runs of its Workflow, which owns them.
                  properties:
                    concurrency:
                      description: Concurrency says what happens when the trigger's
                        last run has not ended. It is `Allow` by default.
                      enum:
                      - Allow
                      - Forbid
                      - Replace
                      - Queue
                      type: string
                    concurrencyKey:
                      description: |-
                        ConcurrencyKey narrows `concurrency` to the runs with the same key. Its expressions may read
                        `params` and `run`.
                      type: string
                    cron:
                      description: Cron starts a run at each slot of a schedule.
                      properties:
                        schedules:
                          description: Schedules are five-field cron expressions,
                            or names such as `@daily`.
                          items:
                            type: string
                          type: array
                        startingDeadline:
                          description: |-
                            StartingDeadline is how late a slot that was missed or blocked may still start. By default it
                            may until the next slot. In a `Queue` there is no default, and a slot that has its place keeps it.
                          type: string
                        timeZone:
                          description: TimeZone is a name such as `Europe/Paris`.
                            It is `UTC` by default.
                          type: string
                      required:
                      - schedules
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    history:
                      description: History is how many of the trigger's finished runs
                        are kept.
                      properties:
                        failed:
                          description: Failed is the number of other runs to keep,
                            3 by default.
                          format: int32
                          type: integer
                        succeeded:
                          description: Succeeded is the number of successful runs
                            to keep, 3 by default.
                          format: int32
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is a DNS label, unique in the workflow.
                      type: string
                    params:
                      description: Params gives the workflow's params their values.
                        Its strings may hold expressions over `run`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    run:
                      description: Run sets fields of the runs.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Annotations are likewise.
                          type: object
                        execution:
                          description: Execution is as on a run. The right to another
                            namespace is asked of whoever changes the Workflow.
                          properties:
                            kubeconfigSecretRef:
                              description: |-
                                KubeconfigSecretRef is a key of a Secret in the run's namespace, with a kubeconfig for another
                                cluster. Its credentials must be inline.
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
                            namespace:
                              description: |-
                                Namespace is that of the pods, by default the run's own. In this cluster, whoever submits the
                                run must be allowed to create pods there.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels are the run's. Their values may hold
                            expressions over `run`.
                          type: object
                        priority:
                          description: Priority is as on a run.
                          format: int32
                          type: integer
                        serviceAccountName:
                          description: ServiceAccountName is as on a run.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    suspend:
                      description: Suspend starts no runs while it is true. The slots
                        of that time are not made up for.
                      type: boolean
                    webhook:
                      description: |-
                        Webhook starts a run for each request that proves to know a secret. The trigger's expressions may
                        then also read `event.headers` and `event.body`.
                      properties:
                        secretKeyRef:
                          description: SecretKeyRef names the secret that a sender
                            signs the body with, or presents as a bearer token.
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
                    when:
                      description: When passes over a slot or a delivery if it is
                        false. It may read `params` and `run`.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              ttl:
                description: TTL is how long a finished run stays.
                properties:
                  failed:
                    description: Failed is for any other.
                    type: string
                  succeeded:
                    description: Succeeded is for a run that succeeded.
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              volumeClaims:
                description: VolumeClaims are made for each run, and mounted as volumes
                  are.
                items:
                  description: VolumeClaim is a PersistentVolumeClaim that is made
                    for each run, and mounted by its name.
                  properties:
                    name:
                      description: Name is a DNS label, unique over `volumes` and
                        `volumeClaims`.
                      type: string
                    retain:
                      description: |-
                        Retain says when the claim outlives the end of the run, `Never` by default. Deleting the run
                        always deletes it.
                      enum:
                      - Never
                      - OnFailure
                      - Always
                      type: string
                    spec:
                      description: Spec is the claim's. Its strings and its size may
                        hold expressions, which read `params` and `run`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - spec
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              volumes:
                description: |-
                  Volumes are Kubernetes volumes, of which a pod gets those that it mounts. Their strings may hold
                  expressions, which read `params` and `run`.
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: WorkflowStatus says whether a Workflow can be run.
            properties:
              conditions:
                description: Conditions holds `Ready`, which is true if all that the
                  workflow uses exists and fits.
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
                description: StageCount is the number of stages, those of `finally`
                  included.
                format: int32
                type: integer
              triggers:
                description: Triggers says where each trigger stands.
                items:
                  description: TriggerStatus is where a trigger stands.
                  properties:
                    deliveries:
                      description: |-
                        Deliveries remembers the latest deliveries that got a run, oldest first. Each is the run's name, a
                        digest of the delivery's ID and a digest of its signed body, with commas between them.
                      items:
                        type: string
                      type: array
                    lastTime:
                      description: LastTime is the latest slot for which a run was
                        started, or when the latest delivery was accepted.
                      format: date-time
                      type: string
                    message:
                      description: Message says what the oldest of those waits for,
                        or else why the last slot had no run.
                      type: string
                    name:
                      description: Name is the trigger's.
                      type: string
                    nextTime:
                      description: NextTime is the next slot. A suspended trigger
                        has none.
                      format: date-time
                      type: string
                    queue:
                      description: Queue names the runs of accepted deliveries that
                        have yet to start, oldest first, up to 100.
                      items:
                        type: string
                      type: array
                    scheduleHash:
                      description: ScheduleHash identifies the schedules and the time
                        zone that `nextTime` comes from.
                      type: string
                    waiting:
                      description: Waiting lists the slots that are due and have yet
                        to start, oldest first, up to 100.
                      items:
                        format: date-time
                        type: string
                      type: array
                    workflowUID:
                      description: |-
                        WorkflowUID is the UID of the Workflow for which `nextTime` and `waiting` were worked out. If a backup
                        tool copies them to a restored Workflow, they are ignored, because those slots may have had their runs.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
