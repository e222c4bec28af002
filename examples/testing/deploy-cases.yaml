# The cases for deploy.yaml.
cases:
  - name: a healthy version stays
    params: {version: "1.4"}
    expect:
      stages:
        deploy: {rendered: {container.env.VERSION: "1.4"}}
        roll-back: {phase: Skipped}

  - name: a check that hangs rolls back to the previous version
    params: {version: "1.4"}
    stubs:
      current: {outputs: {version: "1.3"}}
      check: {duration: 1h}
    expect:
      phase: Failed
      stages:
        check: {reason: TimedOut}
        roll-back: {phase: Succeeded, rendered: {container.env.VERSION: "1.3"}}

  - name: a deployment that fails once is tried again
    params: {version: "1.4"}
    stubs:
      deploy: {fail: {exitCode: 7, attempts: 1}}
    expect:
      stages:
        deploy: {phase: Succeeded, attempts: 2}
