version: "2"

run:
  build-tags: [full, browser, clients, monorepo, engine, osv]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - gocyclo
    - intrange
    - lll
    - misspell
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      exclude-functions:
        - (*os.File).Close
        - (net.Listener).Close
        - (*github.com/gofrs/flock.Flock).Close
        - os.Remove
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
    forbidigo:
      forbid:
        - { pattern: '^mcp\.(New)?\w*(Reader|Writer|Conn)$', msg: the monitor does no I/O }
        - pattern: '^(os\.(L?[Ss]tat|Open(File|Root)?|Read(File|Dir|link)|DirFS)|filepath\.(EvalSymlinks|Glob|Walk(Dir)?)|exec\.LookPath)$'
          msg: use localfs
    gocyclo:
      min-complexity: 25
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way: cmd joins the other packages.
    depguard:
      rules:
        lockfile:
          files: ["**/lockfile/**"]
          list-mode: lax
          allow: [github.com/mcpcage/mcpcage/lockfile, github.com/mcpcage/mcpcage/render/problem]
          deny:
            - { pkg: github.com/mcpcage/mcpcage, desc: lockfile imports only render/problem }
        sandbox:
          files: ["**/sandbox/**"]
          list-mode: lax
          allow:
            - github.com/mcpcage/mcpcage/sandbox
            - github.com/mcpcage/mcpcage/lockfile
            - github.com/mcpcage/mcpcage/render/problem
          deny:
            - { pkg: github.com/mcpcage/mcpcage, desc: sandbox imports only lockfile and render/problem }
        cageinit:
          files: ["**/sandbox/cageinit/**", "**/sandbox/internal/guarded/**", "**/sandbox/internal/intercept/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/mcpcage/mcpcage/lockfile/lazyregexp
            - github.com/mcpcage/mcpcage/lockfile/cagepath
            - github.com/mcpcage/mcpcage/lockfile/localfs
          deny:
            - { pkg: github.com/mcpcage/mcpcage/lockfile, desc: a cage's process 1 reads no lock }
            - { pkg: net/http, desc: a cage's process 1 speaks no HTTP }
        monitor:
          files: ["**/monitor/**"]
          list-mode: lax
          allow:
            - github.com/mcpcage/mcpcage/monitor
            - github.com/mcpcage/mcpcage/lockfile
            - github.com/mcpcage/mcpcage/render/problem
          deny:
            - { pkg: github.com/mcpcage/mcpcage, desc: monitor imports only lockfile and render/problem }
        render:
          files: ["**/render/**"]
          list-mode: lax
          allow: [github.com/mcpcage/mcpcage/render, github.com/mcpcage/mcpcage/lockfile]
          deny:
            - { pkg: github.com/mcpcage/mcpcage, desc: render imports only lockfile }
        pure-monitor:
          files:
            - "**/monitor/*.go"
            - "**/monitor/internal/capture/*.go"
            - "**/monitor/mcp/*.go"
            - "!**/monitor/mcp/system_unix.go" # the framing's one use of a file
          list-mode: lax
          allow: [net/url]
          deny:
            - { pkg: os, desc: the monitor does no I/O }
            - { pkg: net, desc: the monitor does no I/O }
            - { pkg: encoding/json, desc: it matches keys ignoring case; use jsontext }
  exclusions:
    rules:
      # A struct tag can't be split.
      - { path: ^cmd/mcpcage/\w+\.go$, linters: [lll], source: '`.*help:"' }
      # The newest revision deprecates these features, and the tests must still use them.
      - { path: ^e2e/, linters: [staticcheck], text: SEP-2577 }
      # Only the state machine is kept from the framing in monitor/mcp.
      - { path-except: '^monitor/(internal/\w+/)?\w+\.go$', linters: [forbidigo], text: does no I/O }
      # These don't run on Windows, or are given no path but those of mcpcage's own folders and checked grants.
      - { path: '^(e2e|fuzz|lockfile/localfs)/|_(test|linux|unix|darwin)\.go$', linters: [forbidigo], text: use localfs }
      - { path: '^monitor/(audit|pending|taint|upstream)/', linters: [forbidigo], text: use localfs }
      - path: '^sandbox/(cageinit|canary|egress|landlock|oci|seatbelt|secrets|internal/(cache|cgroup|rootfs))/'
        linters: [forbidigo]
        text: use localfs

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
